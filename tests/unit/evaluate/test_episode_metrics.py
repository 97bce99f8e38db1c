from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.evaluate.one_shot import (
    compute_accuracy_by_way_count,
    extract_pair_scores,
    select_verification_threshold,
)
from cnnlab.preprocess.episodes import compute_correctness


@given(st.integers(2, 6), st.integers(0, 1000))
def test_accuracy_by_way_count_averages_over_all_subsets(max_way_count, seed):
    shape = (2, max_way_count, max_way_count)
    scores = np.random.default_rng(seed).integers(0, 4, shape).astype(float)  # includes ties

    def compute_subset_accuracy(way_count):
        subsets = map(list, combinations(range(max_way_count), way_count))
        return np.mean([compute_correctness(scores[:, ways][:, :, ways]) for ways in subsets])

    expected = [compute_subset_accuracy(count) for count in range(2, max_way_count + 1)]
    assert np.allclose(compute_accuracy_by_way_count(scores).accuracy, expected)


@pytest.mark.parametrize("way_count", [8, 20])
def test_constant_scores_are_at_chance_for_every_way_count(way_count):
    curve = compute_accuracy_by_way_count(np.zeros((3, way_count, way_count)))
    assert np.allclose(curve.accuracy, 1 / curve.ways)


def test_threshold_maximizes_verification_accuracy():
    scores = np.random.default_rng(0).normal(size=(9, 5, 5)) + np.eye(5)
    genuine, impostor = extract_pair_scores(scores)
    assert not set(genuine) & set(impostor) and genuine.mean() > impostor.mean() + 0.5

    def count_correct(threshold):
        return (genuine >= threshold).sum() + (impostor < threshold).sum()

    max_correct = max(map(count_correct, scores.ravel()))
    assert count_correct(select_verification_threshold(genuine, impostor)) == max_correct
