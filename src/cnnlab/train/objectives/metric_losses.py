"""Losses on a batch of unit-length embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.core.registry import IMAGES_PER_IDENTITY
from cnnlab.models.heads import LOGIT_SCALE

MARGIN = 0.2


class PrototypicalLoss(nn.Module):
    """Snell et al. 2017, with cosine similarity and a margin. Every image is a query.

    A query is excluded from its own identity's prototype. An identity's images are consecutive.
    """

    def forward(self, embeddings: Tensor, _: Tensor) -> Tensor:
        groups = embeddings.unflatten(0, (-1, IMAGES_PER_IDENTITY))
        sums = groups.sum(1, keepdim=True)
        target_cosines = (F.normalize(sums - groups, dim=2) * groups).sum(2).view(-1, 1)
        targets = torch.arange(len(embeddings), device=embeddings.device) // IMAGES_PER_IDENTITY
        cosines = embeddings @ F.normalize(sums[:, 0]).T
        cosines = cosines.scatter(1, targets[:, None], target_cosines - MARGIN)
        return F.cross_entropy(LOGIT_SCALE * cosines, targets)


class CosineMarginLoss(nn.Module):
    """CosFace (Wang et al. 2018): a softmax over cosines to one learned proxy per identity.

    pytorch-metric-learning's makes more passes over the logits, which is slow for many identities.
    """

    def __init__(self, identity_count: int, feature_count: int) -> None:
        super().__init__()
        self.proxies = nn.Parameter(0.01 * torch.randn(identity_count, feature_count))

    def forward(self, embeddings: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's loss, and whether the nearest proxy is that of its identity."""
        logits = embeddings @ self.proxies.T * (LOGIT_SCALE / self.proxies.square().sum(1).sqrt())
        correct = logits.argmax(1) == labels
        margins = logits.new_full((len(labels), 1), -LOGIT_SCALE * MARGIN)
        logits = logits.scatter_add(1, labels[:, None], margins)
        return F.cross_entropy(logits, labels, reduction="none"), correct


def create_contrastive_loss() -> nn.Module:
    from pytorch_metric_learning.losses import ContrastiveLoss  # slow import

    return ContrastiveLoss()


def create_triplet_loss() -> nn.Module:
    from pytorch_metric_learning.losses import TripletMarginLoss  # slow import

    return TripletMarginLoss(MARGIN)
