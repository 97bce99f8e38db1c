from pkgutil import resolve_name

import numpy as np
import torch
from torch import nn

from cnnlab.core.registry import LOSSES


def test_classification_losses_match_their_definitions():
    logits, labels = torch.randn(5, 10, generator=torch.Generator().manual_seed(0)), torch.arange(5)
    label_distances = -logits[range(5), labels]
    expected = {
        "cross_entropy": nn.CrossEntropyLoss()(logits, labels),
        "double_softmax": nn.CrossEntropyLoss()(nn.Softmax(1)(logits), labels),
        "sigmoid_mse": nn.MSELoss()(logits.sigmoid(), torch.eye(10)[labels]),
        "rbf_distance": label_distances.mean(),
        "rbf_map": (label_distances + (np.exp(-0.1) + logits.exp().sum(1)).log()).mean(),
    }
    actual = {
        name: resolve_name(spec.criterion)(logits, labels).mean()
        for name, spec in LOSSES.items()
        if spec.task == "classification"
    }
    torch.testing.assert_close(actual, expected)
