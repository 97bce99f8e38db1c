"""Output layers. A one-shot head returns embeddings, and `compute_logits` scores pairs of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.preprocess.dataset import Inputs

LOGIT_SCALE = 16  # converts cosine similarities to logits
DIHEDRAL_COUNT = 8


class CosineHead(nn.Module):
    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.in_features = in_features

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features)

    def compute_logits(self, first: Tensor, second: Tensor) -> Tensor:
        return LOGIT_SCALE * torch.einsum("...d,...d->...", first, second)


class WeightedL1Head(nn.Module):
    """The head of Koch et al. 2015: an L1 distance with a learned weight per feature."""

    def __init__(self, in_features: int) -> None:
        super().__init__()
        self.in_features, self.weigh = in_features, nn.Linear(in_features, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features

    def compute_logits(self, first: Tensor, second: Tensor) -> Tensor:
        return self.weigh((first - second).abs()).squeeze(-1)


def apply_dihedral_transform(images: Tensor, index: int) -> Tensor:
    """Flip horizontally if `index` is 4 to 7, and rotate by `index % 4` times 90 degrees."""
    return (images.flip(3) if index >= 4 else images).rot90(index % 4, (2, 3))


def create_linear_head(feature_count: int, inputs: Inputs) -> nn.Module:
    return nn.Linear(feature_count, len(inputs.classes))


def create_cosine_head(feature_count: int, inputs: Inputs) -> nn.Module:
    return CosineHead(feature_count)


def create_weighted_l1_head(feature_count: int, inputs: Inputs) -> nn.Module:
    return WeightedL1Head(feature_count)
