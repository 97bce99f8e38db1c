import pytest

from cnnlab.core.config import Config, Train
from cnnlab.core.unread_keys import list_ignored_settings, list_unread_keys


@pytest.mark.parametrize(
    ("key", "reading_settings", "ignoring_settings"),
    [
        ("train.pretrained", {"train.model": "timm/resnet18"}, {}),
        ("train.frozen", {"train.model": "timm/resnet18"}, {}),
        ("preprocess.scaling", {}, {"train.model": "timm/resnet18"}),
        ("train.bias_init", {}, {"train.model": "capsules"}),
        # Only the linear head of this model has a bias.
        (
            "train.bias_init",
            {"train.model": "resnet"},
            {"train.model": "resnet", "train.loss": "triplet"},
        ),
        ("train.pairs", {"train.loss": "pair_cross_entropy"}, {"train.loss": "triplet"}),
        ("train.trials", {"train.loss": "triplet"}, {}),
        ("train.betas", {}, {"train.optimizer": "sgd"}),
        ("train.epsilon", {}, {"train.optimizer": "sgd"}),
        ("train.decay", {"train.schedule": "exponential"}, {"train.schedule": "cosine"}),
        ("train.period", {"train.schedule": "cosine_restarts"}, {"train.schedule": "cosine"}),
    ],
)
def test_key_is_unread_unless_a_component_reads_it(key, reading_settings, ignoring_settings):
    assert key not in list_unread_keys(reading_settings)
    assert key in list_unread_keys(ignoring_settings)


def test_custom_model_reads_every_key():
    assert list_unread_keys({"train.model": "models/example.py", "train.optimizer": "sgd"}) == []


def test_ignored_settings_are_unread_and_not_default():
    assert list_ignored_settings(Config()) == {}
    config = Config(train=Train(decay=0.5, epsilon=1e-3, lr=0.1))
    assert list_ignored_settings(config) == {"train.decay": 0.5}
