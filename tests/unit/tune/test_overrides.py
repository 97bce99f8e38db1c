import shlex

import optuna
import pytest

from cnnlab.core.config import Config
from cnnlab.core.schema import parse_schema, read_yaml
from cnnlab.tune.overrides import format_dvc_command, list_manual_edits
from cnnlab.tune.space import SearchSpace
from support.imports import ROOT


def test_command_contains_the_values_sampled_from_the_bundled_space():
    space = SearchSpace(ROOT / "tune.yaml", Config())
    config = space.build_config(
        space.decode_params(optuna.create_study().ask(space.distributions).params)
    )
    command = format_dvc_command(config, Config(), read_yaml(ROOT / "params.yaml"))
    assert f"train.lr={config.train.lr}" in shlex.split(command)


@pytest.mark.parametrize("class_name", ["狗", "golden retriever", "v1.2", "$(date)"])
def test_class_name_that_dvc_cannot_parse_becomes_a_manual_edit(class_name):
    sections = {"preprocess": {"keep": {class_name: 0.5}}, "train": {"lr": 0.5}}
    config = parse_schema(Config, sections, "")
    expected_edit = f'Set preprocess.keep to {{"{class_name}": 0.5}} in params.yaml.'
    assert list_manual_edits(config, Config()) == [expected_edit]
    command = format_dvc_command(config, Config(), {"train": {"lr": 1}})
    assert command == "dvc exp run -S train.lr=0.5"
