"""Class balancing, by oversampling or by class weights."""

import numpy as np

from cnnlab.core.config import Balance


def list_epoch_samples(labels: np.ndarray, balance: Balance) -> np.ndarray:
    """The image indices of an epoch. `copies` oversamples each class to the size of the largest."""
    indices, class_counts = np.arange(len(labels)), np.bincount(labels)
    if balance != "copies":
        return indices
    repeats = [
        np.resize(indices[labels == label], class_counts.max() - count)
        for label, count in enumerate(class_counts)
    ]
    return np.concatenate([indices, *repeats])


def compute_class_weights(labels: np.ndarray, balance: Balance) -> np.ndarray | None:
    """Inverse-frequency loss weights, whose mean over the images is 1."""
    if balance != "weights":
        return None
    class_counts = np.bincount(labels)
    return (class_counts.mean() / class_counts).astype(np.float32)
