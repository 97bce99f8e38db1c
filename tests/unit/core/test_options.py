import pytest

from cnnlab.core.config import Augment, Train
from cnnlab.core.options import check_options, list_supporting
from cnnlab.core.registry import LOSSES, OPTIMIZERS


def test_list_supporting_returns_the_entries_that_declare_an_option():
    assert list_supporting("train.momentum", OPTIMIZERS) == ["sgd"]
    assert list_supporting("train.lr", OPTIMIZERS) == []


def test_unsupported_option_error_names_supporting_entries_and_default():
    train_config = Train(optimizer="sgd", momentum=0.9)
    with pytest.raises(ValueError) as error:
        check_options("train", train_config, "train.optimizer", "adam", OPTIMIZERS)
    assert str(error.value) == "train.momentum needs train.optimizer sgd, not adam. Set it to 0.0."


def test_option_of_another_section_is_checked():
    with pytest.raises(ValueError, match=r"augment\.copies needs train\.loss pair_cross_entropy"):
        check_options("augment", Augment(copies=2), "train.loss", "triplet", LOSSES)


@pytest.mark.parametrize(
    "values",
    [
        {"optimizer": "sgd", "momentum": 0.9},
        {"optimizer": "adam", "momentum": 0.0},
        {"loss": "triplet", "turns": True},
    ],
)
def test_supported_or_default_option_is_accepted(values):
    assert Train(**values).model_dump().items() >= values.items()
