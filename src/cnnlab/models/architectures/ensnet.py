"""EnsNet (Hirata and Takahashi 2020): a CNN, and ten dense subnetworks on slices of its channels.

The paper leaves two choices unspecified. Here ReLU precedes batch norm, and pooling rounds up,
which gives the paper's 6 x 6 feature maps.
"""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.models.ensemble import Ensemble
from cnnlab.models.layers import Blocks, ChannelsLast
from cnnlab.preprocess.dataset import Inputs

SUBNETWORK_COUNT = 10


def build_ensnet(
    inputs: Inputs,
    _: Train,
    conv_channels: tuple[int, ...] = (64, 128, 256, 512, 1024, 2000),
    hidden_units: int = 512,
) -> tuple[Blocks, None]:
    blocks: Blocks = {"input": [ChannelsLast()]}
    channels, size = inputs.channels, inputs.size
    for number, out_channels in enumerate(conv_channels, 1):
        padding, has_pooling = int(number % 3 != 2), number % 3 == 0
        blocks[f"conv{number}"] = [
            nn.Conv2d(channels, out_channels, 3, padding=padding),
            nn.ReLU(),
            nn.BatchNorm2d(out_channels),
            *([nn.MaxPool2d(2, ceil_mode=True)] if has_pooling else []),
            nn.Dropout(0.35),
        ]
        size += 2 * padding - 2
        channels, size = out_channels, math.ceil(size / 2) if has_pooling else size
    return blocks | {"output": [Heads(channels * size**2, hidden_units, len(inputs.classes))]}, None


def build_ensnet_reduced(inputs: Inputs, train_config: Train) -> tuple[Blocks, None]:
    return build_ensnet(inputs, train_config, (8, 16, 32, 64, 128, 250), hidden_units=128)


class DropConnect(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, F.dropout(self.weight, 0.5, self.training), self.bias)


def create_head(feature_count: int, hidden_units: int, class_count: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(feature_count, hidden_units),
        nn.ReLU(),
        nn.BatchNorm1d(hidden_units),
        nn.Dropout(0.5),
        DropConnect(hidden_units, hidden_units),
        nn.ReLU(),
        nn.Linear(hidden_units, class_count),
    )


class Heads(nn.Module):
    """The base head and the subnetworks vote. The output is the log of the vote fractions."""

    def __init__(self, feature_count: int, hidden_units: int, class_count: int) -> None:
        super().__init__()
        self.base = create_head(feature_count, hidden_units, class_count)
        self.subnetworks = nn.ModuleList(
            create_head(feature_count // SUBNETWORK_COUNT, hidden_units, class_count)
            for _ in range(SUBNETWORK_COUNT)
        )

    def compute_subnetwork_logits(self, feature_maps: Tensor) -> list[Tensor]:
        pairs = zip(self.subnetworks, feature_maps.chunk(SUBNETWORK_COUNT, 1), strict=True)
        return [subnetwork(channel_slice) for subnetwork, channel_slice in pairs]

    def forward(self, feature_maps: Tensor) -> Tensor:
        ensemble = Ensemble()
        for logits in self.base(feature_maps), *self.compute_subnetwork_logits(feature_maps):
            ensemble.add(logits.softmax(1))
        return ensemble.combine("vote").clamp(min=1e-30).log()
