import numpy as np
import pytest

from cnnlab.augment.balance import compute_class_weights, list_epoch_samples

LABELS = np.array([0] * 7 + [1] * 2 + [2])


def test_copies_equalize_class_counts_and_keep_every_sample():
    samples = list_epoch_samples(LABELS, "copies")
    assert np.bincount(LABELS[samples]).tolist() == [7, 7, 7] and set(samples) == set(range(10))


def test_weights_equalize_class_totals():
    sample_weights = compute_class_weights(LABELS, "weights")[LABELS]
    assert np.bincount(LABELS, sample_weights) == pytest.approx([10 / 3] * 3)
