import numpy as np
import pytest

from cnnlab.results.outcome import Outcome
from support.outcomes import create_outcome


def test_version_1_outcome_supplies_correctness_in_seed_order():
    stored = {"version": 1, "settings": {}, "result": "r", "test_digest": "t", "test_images": 3}
    predictions = Outcome(**stored, mistakes={"10": "0 2", "9": ""}).to_predictions()
    assert predictions.seeds == [9, 10]
    assert predictions.correct.tolist() == [[1, 1, 1], [0, 1, 0]]
    assert predictions.labels is predictions.losses is predictions.cluster_ids is None


def test_accuracy_interval_accounts_for_clusters():
    independent = create_outcome([50, 50]).estimate_accuracy()
    clustered = create_outcome([50, 50], identities=np.arange(1000) // 50).estimate_accuracy()
    assert clustered.mean == independent.mean == 0.95 and clustered.low < independent.low


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "1,000 test images"),
        ({"train.loss": "triplet"}, "1,000 20-way one-shot trials"),
        ({"train.loss": "future_loss"}, "1,000 test samples"),
    ],
)
def test_loss_determines_the_test_set_description(settings, expected):
    assert create_outcome([50], settings, ways=20).test_set_description == expected
