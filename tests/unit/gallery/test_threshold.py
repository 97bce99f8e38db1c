import math

import numpy as np
import pytest

from cnnlab.gallery.threshold import DUPLICATE_SCORE, compute_threshold
from support.stores import normalize_rows

IMPOSTOR_COUNT = 300


def simulate_best_scores(rng, gallery_size):
    """Each enrolled identity's best score against the others, and each impostor's against all."""
    identity_count = gallery_size + IMPOSTOR_COUNT
    cluster_centers = rng.normal(size=(10, 32))  # makes some identities similar
    noise = rng.normal(size=(identity_count, 32))
    embeddings = normalize_rows(noise + rng.choice(cluster_centers, identity_count))
    scores = embeddings @ embeddings[:gallery_size].T
    np.fill_diagonal(scores, -1)
    return np.split(scores.max(1), [gallery_size])


@pytest.mark.parametrize("gallery_size", [6, 7, 10, 40, 200, 1000])
def test_false_accept_rate_meets_its_target(gallery_size):
    rng = np.random.default_rng(gallery_size)
    samples = [
        simulate_best_scores(rng, gallery_size) for _ in range(max(60, 6000 // gallery_size))
    ]
    for target_rate in 0.01, 0.1:
        rates = [
            np.mean(impostor_scores > compute_threshold(probe_scores, target_rate))
            for probe_scores, impostor_scores in samples
        ]
        standard_error = np.std(rates) / math.sqrt(len(rates))
        assert np.mean(rates) <= target_rate + 2 * standard_error
        assert gallery_size < 200 or np.mean(rates) > target_rate / 2


def test_too_few_scores_accept_only_duplicates():
    assert compute_threshold(np.array([0.2, 0.2]), 0.01) == DUPLICATE_SCORE


@pytest.mark.parametrize("scores", [np.ones(50), np.r_[np.ones(10), np.linspace(0, 0.5, 90)]])
def test_collapsed_embeddings_accept_nothing(scores):
    assert compute_threshold(scores, 0.01) > 1
