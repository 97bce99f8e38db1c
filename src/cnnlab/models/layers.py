"""Layers and helpers that the architectures share."""

from typing import cast

import torch
from torch import Tensor, nn

Blocks = dict[str, list[nn.Module]]


def list_layers(block: nn.Module) -> list[nn.Module]:
    """Unlike `children`, this repeats a layer that occurs more than once in the block."""
    return [*cast(nn.Sequential, block)]


def create_conv_batchnorm(
    in_channels: int, out_channels: int, stride: int = 1, kernel_size: int = 3
) -> list[nn.Module]:
    padding = kernel_size // 2
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False)
    return [convolution, nn.BatchNorm2d(out_channels)]


class ChannelsLast(nn.Module):
    """The faster memory format for wide convolutions."""

    def forward(self, images: Tensor) -> Tensor:
        # With one channel, `contiguous` would not change the strides.
        return images.clone(memory_format=torch.channels_last)


class Rescale(nn.Module):
    """Maps [0, 1] to [low, high]."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__()
        self.low, self.high = low, high

    def forward(self, images: Tensor) -> Tensor:
        return images * (self.high - self.low) + self.low
