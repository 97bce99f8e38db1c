import numpy as np
import pytest

from cnnlab.stats.intervals import estimate_accuracy, estimate_mean


def test_coverage_holds_for_trials_clustered_by_identity():
    rng, identities = np.random.default_rng(0), np.repeat(np.arange(30), np.arange(30) % 5 + 18)
    covered = {"clustered": [], "independent": []}
    for _ in range(300):
        correct = rng.random((1, len(identities))) < rng.beta(2, 0.5, 30)[identities]
        for name, cluster_ids in ("clustered", identities), ("independent", None):
            _, low, high = estimate_accuracy(correct.astype(float), cluster_ids)
            covered[name].append(low <= 0.8 <= high)
    assert np.mean(covered["clustered"]) > 0.93 and np.mean(covered["independent"]) < 0.7


def test_perfect_accuracy_on_few_clusters_has_a_wide_interval():
    perfect, single_error = (
        estimate_accuracy(1.0 * (np.arange(120) >= error_count)[None], np.arange(120) % 6)
        for error_count in (0, 1)
    )
    assert single_error.low < perfect.low < 0.7


def test_cross_validation_doubles_the_sample_variance():
    scores = np.random.default_rng(0).normal(size=(1, 200))
    plain, folded = (estimate_mean(scores, None, has_folds) for has_folds in (False, True))
    assert (folded.high - folded.mean) ** 2 == pytest.approx(2 * (plain.high - plain.mean) ** 2)
