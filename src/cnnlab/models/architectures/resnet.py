"""A small residual network for training from scratch on a few thousand images."""

from itertools import pairwise

from torch import Tensor, nn

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, create_conv_batchnorm
from cnnlab.preprocess.dataset import Inputs

BLOCK_CHANNELS = [32, 64, 128, 256]


def build_resnet(inputs: Inputs, _: Train) -> tuple[Blocks, int]:
    """Each block downsamples by 2. The stem does so only for inputs of 64 px or more."""
    stem = create_conv_batchnorm(inputs.channels, BLOCK_CHANNELS[0], 2 if inputs.size >= 64 else 1)
    blocks = {"stem": [*stem, nn.ReLU(inplace=True)]}
    for number, (in_channels, out_channels) in enumerate(pairwise(BLOCK_CHANNELS), 1):
        downsampling = create_conv_batchnorm(in_channels, out_channels, stride=2)
        blocks[f"block{number}"] = [*downsampling, nn.ReLU(inplace=True), Residual(out_channels)]
    return blocks | {"output": [MeanPool()]}, BLOCK_CHANNELS[-1]


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *create_conv_batchnorm(channels, channels),
            nn.ReLU(inplace=True),
            *create_conv_batchnorm(channels, channels),
        )
        self.relu = nn.ReLU(inplace=True)

    def forward(self, feature_maps: Tensor) -> Tensor:
        return self.relu(feature_maps + self.branch(feature_maps))


class MeanPool(nn.Module):
    """Global average pooling. Adaptive pooling has no deterministic backward pass on CUDA."""

    def forward(self, feature_maps: Tensor) -> Tensor:
        return feature_maps.mean((2, 3))
