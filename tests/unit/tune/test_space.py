import json

import optuna
import pytest

from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema
from cnnlab.tune.space import SearchSpace


def load_space(directory, entries, **sections):
    (path := directory / "tune.yaml").write_text(f"space: {{{entries}}}")
    return SearchSpace(path, parse_schema(Config, sections, ""))


def test_range_samples_integers_only_for_integer_parameters(tmp_path):
    ranges = {
        "train.epochs": {"low": 1, "high": 9},
        "train.weight_decay": {"low": 0, "high": 1},
        "train.betas.0": {"low": 0, "high": 0.9},
        "augment.policy.0.Distort.shift": {"low": 0, "high": 1},
    }
    space = load_space(tmp_path, json.dumps(ranges)[1:-1], augment={"policy": [{"Distort": {}}]})
    changes = space.decode_params(optuna.create_study().ask(space.distributions).params)
    assert [type(value) for value in changes.values()] == [int, float, float, float]
    shift = changes["augment.policy.0.Distort.shift"]
    assert space.build_config(changes).augment.policy == [{"Distort": {"shift": shift}}]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("train.rl: [1]", "Did you mean 'train.lr'"),
        ("preprocess.validation: [0.1, 0.2]", "how trials are scored"),
        ("train.lr: 0.1", "needs"),
        ("train.lr: {low: 0, high: 1, log: true}", "above 0"),
        ("train.lr: {min: 0, high: 1}", "unknown key 'min'"),
        ("train.dropout: {low: 0, high: 2}", "train.dropout is 2"),
        ("train.activation: [relu, rellu]", "'rellu'"),
        ("train.schedule: {low: 0, high: 1}", "train.schedule is 0"),
        ("augment.policy: [afine]", "Did you mean 'affine'"),
        ("train.lr.low: [1]", "train.lr.low is not a valid path"),
        ("train.period: [3, 7]", "train.period has no effect"),
        ("train.period: [3, 7], train.schedule: [cosine, one_cycle]", "train.period has no effect"),
        ("train.betas.0: [0.5, 0.9], train.optimizer: [SGD]", "train.betas.0 has no effect"),
    ],
)
def test_invalid_space_error_names_the_cause(tmp_path, entries, message):
    with pytest.raises(UserError, match=message):
        load_space(tmp_path, entries)


@pytest.mark.parametrize(
    ("other_entry", "train_section"),
    [
        ("train.lr: [0.1]", {"schedule": "cosine_restarts"}),
        ("train.schedule: [constant, Cosine_Restarts]", {}),
        ("train.model: [MLP, models/example]", {}),
    ],
)
def test_key_is_accepted_if_any_recipe_reads_it(tmp_path, other_entry, train_section):
    space = load_space(tmp_path, f"train.period: [3, 7], {other_entry}", train=train_section)
    periods = {space.decode_params(params)["train.period"] for params in space.iterate_params()}
    assert periods == {3, 7}
