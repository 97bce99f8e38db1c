from dataclasses import replace

import numpy as np
import pytest

from cnnlab.core.errors import UserError
from cnnlab.metrics.estimates import estimate_metric, estimate_metric_difference
from cnnlab.results.predictions import Predictions

PREDICTIONS = Predictions(
    seeds=[0, 1],
    sample_ids=["1.png", "2.png", "3.png", "4.png"],
    labels=np.array(["cat", "cat", "dog", "dog"]),
    correct=np.array([[1.0, 1, 0, 0], [1, 0, 0, 1]]),
    losses=np.array([[1.0, 1, 3, 3], [1, 3, 3, 1]]),
)
PERFECT_PREDICTIONS = replace(PREDICTIONS, correct=np.ones((2, 4)))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("accuracy", {}, 0.5),
        ("loss", {}, 2),
        ("mistakes", {}, 2),
        ("recall", {"label": "cat"}, 0.75),
        ("recall_spread", {}, 0.5),
    ],
)
def test_metric_needs_only_predictions(name, arguments, expected):
    mean, low, high = estimate_metric(name, PREDICTIONS, **arguments)
    assert low <= mean == expected <= high


def test_recall_spread_interval_stays_in_its_possible_range():
    assert estimate_metric("recall_spread", PREDICTIONS) == (0.5, 0, 1)
    difference = estimate_metric_difference("recall_spread", PREDICTIONS, PERFECT_PREDICTIONS)
    assert difference == (-0.5, -1, 1)


def test_different_samples_are_not_paired():
    candidate = replace(PERFECT_PREDICTIONS, sample_ids=PREDICTIONS.sample_ids[::-1])
    with pytest.raises(UserError, match="different images"):
        estimate_metric_difference("accuracy", PREDICTIONS, candidate)
    assert estimate_metric_difference("recall_spread", PREDICTIONS, candidate).mean == -0.5


def test_missing_field_is_named():
    with pytest.raises(UserError, match="needs losses"):
        estimate_metric("loss", replace(PREDICTIONS, losses=None))


def test_unknown_label_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'cat'"):
        estimate_metric("recall", PREDICTIONS, label="cats")
