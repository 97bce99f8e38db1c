"""Per-image classification losses. Each takes logits, and applies its output activation."""

from pkgutil import resolve_name

import torch
from torch import Tensor
from torch.nn import functional as F

from cnnlab.core.config import Train

REJECT_DISTANCE = 0.1  # j in LeCun et al. 1998, the distance of a reject class; it gives no value


def apply_softmax(logits: Tensor) -> Tensor:
    return logits.softmax(1)


def compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, reduction="none")


def compute_double_softmax(logits: Tensor, labels: Tensor) -> Tensor:
    """Reproduces the batch-norm article's bug: the loss expects logits, but gets probabilities."""
    return compute_cross_entropy(apply_softmax(logits), labels)


def compute_sigmoid_mse(logits: Tensor, labels: Tensor) -> Tensor:
    one_hot = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return (logits.sigmoid() - one_hot.to(logits.dtype)).square().mean(1)


def compute_rbf_distance(logits: Tensor, labels: Tensor) -> Tensor:
    """The MSE criterion of LeCun et al. 1998: the squared distance to the label's RBF center."""
    return F.nll_loss(logits, labels, reduction="none")


def compute_rbf_map(logits: Tensor, labels: Tensor) -> Tensor:
    """Their MAP criterion, which also pushes the other classes beyond REJECT_DISTANCE."""
    return compute_cross_entropy(F.pad(logits, (0, 1), value=-REJECT_DISTANCE), labels)


def compute_losses(logits: Tensor, labels: Tensor, train_config: Train) -> Tensor:
    """The loss of each image, without label smoothing or class weights."""
    return resolve_name(train_config.loss_spec.criterion)(logits, labels)


def compute_confidences(logits: Tensor, train_config: Train) -> Tensor:
    assert train_config.loss_spec.output_activation, f"{train_config.loss} has no classes"
    return resolve_name(train_config.loss_spec.output_activation)(logits)
