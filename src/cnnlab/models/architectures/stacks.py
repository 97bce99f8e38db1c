"""Networks that are sequences of standard PyTorch layers."""

import math

from torch import nn

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, ChannelsLast, create_conv_batchnorm
from cnnlab.preprocess.dataset import Inputs


def build_mlp(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    """One hidden layer of 300 units: the fully connected network of LeCun et al. 1995."""
    in_features = inputs.channels * inputs.size**2
    batchnorm = [nn.BatchNorm1d(300)] if train_config.batchnorm else []
    return {"hidden": [nn.Flatten(), nn.Linear(in_features, 300), nn.ReLU(), *batchnorm]}, 300


def build_lenet5(
    inputs: Inputs, train_config: Train, convolutional_c5: bool = False
) -> tuple[Blocks, int]:
    """The LeNet-5 of tutorials, with batch norm between tanh and pooling."""

    def create_block(in_channels: int, out_channels: int) -> list[nn.Module]:
        batchnorm = [nn.BatchNorm2d(out_channels)] if train_config.batchnorm else []
        return [nn.Conv2d(in_channels, out_channels, 5), nn.Tanh(), *batchnorm, nn.AvgPool2d(2)]

    size = ((inputs.size - 4) // 2 - 4) // 2
    if convolutional_c5:
        c5, c5_features = [nn.Conv2d(16, 120, 5), nn.Tanh(), nn.Flatten()], 120 * (size - 4) ** 2
    else:
        c5, c5_features = [nn.Flatten(), nn.Linear(16 * size**2, 120), nn.Tanh()], 120
    return {
        "c1": create_block(inputs.channels, 6),
        "c3": create_block(6, 16),
        "c5": c5,
        "f6": [nn.Linear(c5_features, 84), nn.Tanh()],
    }, 84


def build_lenet5_conv(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    """Equivalent to lenet5 at 32 px, except that Xavier initialization gives C5 smaller weights."""
    return build_lenet5(inputs, train_config, convolutional_c5=True)


def build_convnet(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    """The network of the cats-and-dogs article."""
    blocks, channels, size = {}, inputs.channels, inputs.size
    for name, out_channels, kernel_size in ("conv1", 32, 7), ("conv2", 16, 5), ("conv3", 8, 2):
        convolution = nn.Conv2d(channels, out_channels, kernel_size)
        batchnorm = [nn.BatchNorm2d(out_channels)] if train_config.batchnorm else []
        # Max pooling commutes with ReLU, which then processes a quarter of the values.
        blocks[name] = [convolution, nn.MaxPool2d(2), nn.ReLU(), *batchnorm]
        channels, size = out_channels, (size - kernel_size + 1) // 2
    return blocks | {
        "dense1": [nn.Flatten(), nn.Linear(channels * size**2, 300), nn.ReLU()],
        "dense2": [nn.Linear(300, 100), nn.ReLU()],
    }, 100


def build_conv6(inputs: Inputs, _: Train) -> tuple[Blocks, int]:
    """For drawings. A dense layer replaces global pooling, which would discard stroke positions."""
    blocks: Blocks = {"input": [ChannelsLast()]}
    channels, size = inputs.channels, inputs.size
    convolutions = [(32, 2, 5), (64, 2, 3), (64, 1, 3), (128, 2, 3), (128, 1, 3), (128, 1, 3)]
    for number, (out_channels, stride, kernel_size) in enumerate(convolutions, 1):
        layers = create_conv_batchnorm(channels, out_channels, stride, kernel_size)
        blocks[f"conv{number}"] = [*layers, nn.ReLU(inplace=True)]
        channels, size = out_channels, math.ceil(size / stride)
    linear = nn.Linear(channels * size**2, 128, bias=False)
    return blocks | {"dense": [nn.Flatten(), linear, nn.BatchNorm1d(128)]}, 128


def build_plain_cnn(inputs: Inputs, train_config: Train) -> tuple[Blocks, int]:
    """Assiri 2020. Sources disagree on the channel counts; these follow the best-known port."""
    blocks: Blocks = {"input": [ChannelsLast()]}
    channels = inputs.channels
    for number, out_channels in enumerate([32, 64, 128, 256], 1):
        convolution = nn.Conv2d(channels, out_channels, 3, padding=1)
        pooling = [] if number % 2 else [nn.MaxPool2d(2)]
        batchnorm = [nn.BatchNorm2d(out_channels)] if train_config.batchnorm else []
        blocks[f"conv{number}"] = [convolution, *pooling, nn.ReLU(), *batchnorm]
        channels = out_channels
    linear = nn.Linear(channels * (inputs.size // 4) ** 2, 2048)
    return blocks | {"dense": [nn.Flatten(), linear, nn.ReLU()]}, 2048
