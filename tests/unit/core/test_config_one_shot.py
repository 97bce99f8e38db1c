import pytest

from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"train": {"loss": "triplet"}}, "Set preprocess.split_by to identity"),
        ({"preprocess": {"split_by": "identity"}}, "train.loss to one of: pair_cross_entropy"),
        ({"preprocess": {"split_by": "identity", "folds": 3}}, "needs folds of 1"),
        ({"preprocess": {"only": {"train": "*.png"}}}, "not a regular expression"),
        ({"train": {"turns": True}}, "turns.*prototypical"),
        ({"train": {"loss": "triplet", "batch_size": 30}}, "in steps of 4"),
        ({"train": {"momentum": 0.9}}, "momentum.*sgd"),
        ({"train": {"patience": 3, "watch": ["test"]}}, "needs validation in watch"),
        ({"train": {"model": "timm/x", "pretrained": False}}, "Set frozen to false"),
        ({"augment": {"policy": "koch", "copies": 8}}, "pair_cross_entropy"),
    ],
)
def test_inconsistent_settings_are_rejected(sections, message):
    with pytest.raises(UserError, match=message):
        parse_schema(Config, sections, "params.yaml")
