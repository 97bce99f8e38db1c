"""The branching network of Byerly, Kalganova and Dear 2021, with homogeneous vector capsules.

Batch norm keeps PyTorch's running decay of 0.9. The paper's 0.9997 needs thousands of steps to
converge, and the recipe's moving average also smooths the statistics.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, ChannelsLast, Rescale
from cnnlab.preprocess.dataset import Inputs

INITIAL_STD = 0.05
STAGE_CHANNELS = [[32, 48, 64], [80, 96, 112], [128, 144, 160]]  # each stage feeds a branch


def build_capsules(inputs: Inputs, _: Train) -> tuple[Blocks, None]:
    return {
        "input": [Rescale(-1, 1), ChannelsLast()],
        "stem": create_stage(inputs.channels, STAGE_CHANNELS[0]),
        "output": [Branches(inputs.size, len(inputs.classes))],
    }, None


def initialize_layer(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    nn.init.normal_(layer.weight, 0, INITIAL_STD)


def create_stage(input_channels: int, layer_channels: list[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for in_channels, out_channels in pairwise([input_channels, *layer_channels]):
        layers += [
            nn.Conv2d(in_channels, out_channels, 3, bias=False),
            create_bias_only_batchnorm(nn.BatchNorm2d, out_channels),
            nn.ReLU(inplace=True),
        ]
    return layers


def create_bias_only_batchnorm(
    layer_type: type[nn.BatchNorm1d | nn.BatchNorm2d], channels: int
) -> nn.Module:
    batchnorm = layer_type(channels, eps=1e-3)
    batchnorm.register_parameter("weight", None)
    return batchnorm


class Capsules(nn.Module):
    """A capsule is the channel vector at one position.

    A class's logit is the norm of the sum of the capsules, which are weighted elementwise.
    """

    def __init__(self, size: int, channels: int, class_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(INITIAL_STD * torch.randn(channels, size**2, class_count))
        self.finish = nn.Sequential(create_bias_only_batchnorm(nn.BatchNorm1d, channels), nn.ReLU())

    def forward(self, feature_maps: Tensor) -> Tensor:
        sums = feature_maps.flatten(2).transpose(0, 1).contiguous() @ self.weight
        return self.finish(sums.transpose(0, 1)).norm(dim=1)


class Branches(nn.Module):
    """The stages after the stem, the three branches, and the weighted sum of their logits."""

    def __init__(self, input_size: int, class_count: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(*create_stage(previous_channels[-1], channels))
            for previous_channels, channels in pairwise(STAGE_CHANNELS)
        )
        self.capsules = nn.ModuleList(
            Capsules(input_size - 6 * depth, channels[-1], class_count)
            for depth, channels in enumerate(STAGE_CHANNELS, 1)
        )
        self.merge = nn.Parameter(torch.ones(len(STAGE_CHANNELS)))
        self.norm = create_bias_only_batchnorm(nn.BatchNorm1d, len(STAGE_CHANNELS))

    def forward(self, feature_maps: Tensor) -> Tensor:
        stage_outputs = [feature_maps]
        for stage in self.stages:
            stage_outputs.append(stage(stage_outputs[-1]))
        branches = zip(self.capsules, stage_outputs, strict=True)
        logits = [branch(stage_output) for branch, stage_output in branches]
        return self.norm(torch.stack(logits, 1) * self.merge[:, None]).sum(1)
