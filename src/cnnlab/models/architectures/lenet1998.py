"""LeNet-5 as LeCun, Bottou, Bengio and Haffner published it in 1998: 60,000 parameters."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.models.layers import Blocks, Rescale
from cnnlab.preprocess.dataset import Inputs

INITIAL_SCALE = 2.4  # initial parameters are uniform within ± this / fan-in
# The S2 channels that each C3 channel is connected to.
C3_CONNECTIONS = "012 123 234 345 045 015 0123 1234 2345 0345 0145 0125 0134 1245 0235 012345"
# The paper shows its 7 x 12 bitmaps only in a figure, so these are approximations.
DIGIT_BITMAPS = """
..###.. ...##.. .#####. .#####. ....##. ####### ..####. ####### .#####. .#####.
.##.##. ..###.. ##...## ##...## ...###. ##..... .##.... ##...## ##...## ##...##
##...## .####.. .....## .....## ..####. ##..... ##..... .....## ##...## ##...##
##...## ...##.. .....## .....## .##.##. ##..... ##..... ....##. ##...## ##...##
##...## ...##.. ....##. ....##. ##..##. ######. ######. ....##. .##.##. ##...##
##...## ...##.. ...##.. ..###.. ##..##. .....## ###..## ...##.. ..###.. ##..###
##...## ...##.. ..##... ....##. ##..##. .....## ##...## ...##.. .##.##. .######
##...## ...##.. .##.... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. ##...## ##...## ..##... ##...## .....##
.##.##. ...##.. ##...## ##...## ....##. ##...## ##...## ..##... ##...## ....##.
..###.. .###### ####### .#####. ....##. .#####. .#####. ..##... .#####. .####..
"""


def build_lenet1998(inputs: Inputs, _: Train) -> tuple[Blocks, None]:
    """A smaller image is padded to 32 px, like the paper's 28 px digits."""
    padding = max(0, (33 - inputs.size) // 2)
    c5_size = ((inputs.size + 2 * padding - 4) // 2 - 4) // 2 - 4
    return {
        "input": [nn.ZeroPad2d(padding), Rescale(-0.1, 1.175)],
        "c1": [nn.Conv2d(inputs.channels, 6, 5), ScaledTanh()],
        "s2": [Subsample(6), ScaledTanh()],
        "c3": [SparseConvolution(), ScaledTanh()],
        "s4": [Subsample(16), ScaledTanh()],
        "c5": [nn.Conv2d(16, 120, 5), ScaledTanh(), nn.Flatten()],
        "f6": [nn.Linear(120 * c5_size**2, 84), ScaledTanh()],
        "output": [Rbf(create_rbf_centers(inputs.classes))],
    }, None


def initialize_layer(layer: nn.Conv2d | nn.Linear, name: str, train_config: Train) -> None:
    limit = INITIAL_SCALE / layer.weight[0].numel()
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -limit, limit)


def create_rbf_centers(classes: list[str]) -> Tensor:
    """The digit bitmaps, as 1 and -1. Other classes get random codes, as the paper allows."""
    if classes != list("0123456789"):
        generator = torch.Generator().manual_seed(0)
        return 2.0 * torch.randint(2, (len(classes), 84), generator=generator) - 1
    rows = DIGIT_BITMAPS.split()
    bitmaps = ["".join(rows[digit::10]) for digit in range(10)]
    return torch.tensor([[1.0 if pixel == "#" else -1.0 for pixel in bitmap] for bitmap in bitmaps])


class ScaledTanh(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return 1.7159 * torch.tanh(2 / 3 * values)


class Subsample(nn.Module):
    """2 x 2 sum pooling, with a weight and a bias per channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        limit = INITIAL_SCALE / 4
        self.weight = nn.Parameter(torch.empty(channels).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.empty(channels).uniform_(-limit, limit))

    def forward(self, feature_maps: Tensor) -> Tensor:
        sums = 4 * F.avg_pool2d(feature_maps, 2)
        return sums * self.weight[:, None, None] + self.bias[:, None, None]


class SparseConvolution(nn.Module):
    """Stores the 60 kernels of C3_CONNECTIONS, and scatters them into a dense 16 x 6 weight."""

    scatter_matrix: Tensor

    def __init__(self) -> None:
        super().__init__()
        connections = C3_CONNECTIONS.split()
        kernel_indices = torch.tensor(
            [
                6 * out_channel + int(in_channel)
                for out_channel, in_channels in enumerate(connections)
                for in_channel in in_channels
            ]
        )
        scatter_matrix = F.one_hot(kernel_indices, 96).T.float().contiguous()
        self.register_buffer("scatter_matrix", scatter_matrix, persistent=False)
        fan_in = torch.tensor([25.0 * len(in_channels) for in_channels in connections])
        weight = torch.empty(60, 25).uniform_(-INITIAL_SCALE, INITIAL_SCALE)
        bias = torch.empty(16).uniform_(-INITIAL_SCALE, INITIAL_SCALE)
        self.weight = nn.Parameter(weight / fan_in[kernel_indices // 6, None])
        self.bias = nn.Parameter(bias / fan_in)

    def forward(self, feature_maps: Tensor) -> Tensor:
        dense_weight = (self.scatter_matrix @ self.weight).view(16, 6, 5, 5)
        return F.conv2d(feature_maps, dense_weight, self.bias)


class Rbf(nn.Module):
    """Negative squared distances to fixed centers, which serve as logits."""

    centres: Tensor  # a state_dict key in stored models, so its spelling is fixed

    def __init__(self, centers: Tensor) -> None:
        super().__init__()
        self.register_buffer("centres", centers)

    def forward(self, features: Tensor) -> Tensor:
        return -(features[:, None] - self.centres).square().sum(2)
