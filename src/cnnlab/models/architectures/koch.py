"""The Siamese networks of Koch, Zemel and Salakhutdinov 2015.

The paper specifies `koch`. The layer sizes of `koch_reduced` and `koch_dense` are not from it.
"""

from torch import nn

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, ChannelsLast
from cnnlab.preprocess.dataset import Inputs


def build_koch(
    inputs: Inputs,
    _: Train,
    convolutions: tuple[tuple[int, int], ...] = ((64, 10), (128, 7), (128, 4), (256, 4)),
    feature_count: int = 4096,
) -> tuple[Blocks, int]:
    """`convolutions` has the output channels and kernel size of each. The last is not pooled."""
    blocks: Blocks = {"input": [ChannelsLast()]}
    channels, size = inputs.channels, inputs.size
    for number, (out_channels, kernel_size) in enumerate(convolutions, 1):
        # Max pooling commutes with ReLU, which then processes a quarter of the values.
        pooling = [nn.MaxPool2d(2)] if number < len(convolutions) else []
        convolution = nn.Conv2d(channels, out_channels, kernel_size)
        blocks[f"conv{number}"] = [convolution, *pooling, nn.ReLU()]
        channels, size = out_channels, (size - kernel_size + 1) // (2 if pooling else 1)
    blocks["dense"] = [nn.Flatten(), nn.Linear(channels * size**2, feature_count), nn.Sigmoid()]
    return blocks, feature_count


def build_koch_reduced(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    return build_koch(inputs, train_config, ((16, 4), (32, 3), (64, 3)), feature_count=256)


def build_koch_dense(inputs: Inputs, _: Train) -> tuple[Blocks, int]:
    in_features = inputs.channels * inputs.size**2
    return {
        "hidden": [nn.Flatten(), nn.Linear(in_features, 512), nn.ReLU()],
        "dense": [nn.Linear(512, 256), nn.Sigmoid()],
    }, 256


def initialize_layer(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    nn.init.normal_(layer.weight, 0, 0.01 if isinstance(layer, nn.Conv2d) else 0.2)
    if layer.bias is not None:
        nn.init.normal_(layer.bias, 0.5, 0.01)
