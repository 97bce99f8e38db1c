"""Two networks for small images, tuned on MNIST for the time to 99% and for accuracy."""

from typing import NamedTuple

from torch import nn

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, ChannelsLast
from cnnlab.preprocess.dataset import Inputs


class ConvSpec(NamedTuple):
    out_channels: int
    kernel_size: int
    stride: int = 1
    padding: int = 0
    has_pooling: bool = False


def build_digits_quick(inputs: Inputs, _: Train) -> tuple[Blocks, int]:
    specs = [ConvSpec(16, 5, stride=2, padding=1), ConvSpec(32, 3, has_pooling=True)]
    blocks, feature_count = build_conv_blocks(inputs, specs)
    linear = nn.Linear(feature_count, 128, bias=False)
    return blocks | {"dense": [nn.Flatten(), linear, nn.BatchNorm1d(128), nn.ReLU(True)]}, 128


def build_digits_deep(inputs: Inputs, _: Train) -> tuple[Blocks, int]:
    specs = [
        ConvSpec(32, 5, has_pooling=True),
        ConvSpec(64, 3, padding=1),
        ConvSpec(64, 3, has_pooling=True),
        ConvSpec(128, 3, padding=1),
        ConvSpec(128, 3),
    ]
    blocks, feature_count = build_conv_blocks(inputs, specs)
    return blocks | {"output": [nn.Flatten()]}, feature_count


def build_conv_blocks(inputs: Inputs, specs: list[ConvSpec]) -> tuple[Blocks, int]:
    """Pooling comes first, so batch norm and ReLU process a quarter of the values."""
    blocks: Blocks = {"input": [ChannelsLast()]}
    channels, size = inputs.channels, inputs.size
    for number, (out_channels, kernel_size, stride, padding, has_pooling) in enumerate(specs, 1):
        blocks[f"conv{number}"] = [
            nn.Conv2d(channels, out_channels, kernel_size, stride, padding, bias=False),
            *([nn.MaxPool2d(2)] if has_pooling else []),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
        ]
        size = (size + 2 * padding - kernel_size) // stride + 1
        channels, size = out_channels, size // 2 if has_pooling else size
    return blocks, channels * size**2
