import pytest

from cnnlab.core.config import Train
from cnnlab.train.objectives.alternating import AlternatingObjective
from cnnlab.train.objectives.base import resolve_objective
from cnnlab.train.objectives.classification import ClassificationObjective
from cnnlab.train.objectives.groups import GroupObjective
from cnnlab.train.objectives.pairs import PairObjective
from cnnlab.train.objectives.proxies import ProxyObjective


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ClassificationObjective),
        ({"model": "ensnet"}, AlternatingObjective),
        ({"loss": "pair_cross_entropy"}, PairObjective),
        ({"loss": "triplet"}, GroupObjective),
        ({"loss": "cosine_margin"}, ProxyObjective),
    ],
)
def test_objective_is_resolved_from_model_and_loss(options, expected):
    assert resolve_objective(Train(**options)) is expected
