import json
import pickle

import pytest
from safetensors.torch import save_file

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema
from cnnlab.models.build import build_network
from cnnlab.models.model import Model
from cnnlab.models.model_file import FORMAT_VERSION, compute_checksum
from support.inputs import create_inputs


def write_model(directory, version=FORMAT_VERSION, inputs=None, train=None):
    """A model file with a valid checksum, as another version of cnnlab could have written it."""
    model_inputs, train_config = create_inputs(4), Train(model="mlp")
    weights = build_network(model_inputs, train_config).state_dict()
    header = {
        "version": version,
        "inputs": model_inputs.model_dump() | (inputs or {}),
        "train": train_config.to_stored_dict() | (train or {}),
    }
    header["checksum"] = compute_checksum(header, weights)
    save_file(weights, path := directory / "model.safetensors", {"cnnlab": json.dumps(header)})
    return path


def test_pickle_is_rejected(tmp_path):
    (tmp_path / "model.pt").write_bytes(pickle.dumps({"weights": 1}))
    with pytest.raises(UserError, match="not a cnnlab model"):
        Model.load(tmp_path / "model.pt")


def test_newer_format_version_asks_for_an_upgrade(tmp_path):
    with pytest.raises(UserError, match="newer cnnlab"):
        Model.load(write_model(tmp_path, version=FORMAT_VERSION + 1))


def test_header_is_not_checked_for_consistency(tmp_path):
    inconsistent = {"optimizer": "adam", "momentum": 0.9}
    with pytest.raises(UserError, match="momentum"):
        parse_schema(Train, inconsistent, "params.yaml")
    assert Model.load(write_model(tmp_path, train=inconsistent)).train_config.momentum == 0.9


@pytest.mark.parametrize(
    ("section", "key", "value", "expected_name"),
    [
        ("train", "future_key", 1, "future_key"),
        ("train", "loss", "future_loss", "future_loss"),
        ("train", "model", "future_model", "future_model"),
        ("train", "model", "future/model", "future/model"),
        ("train", "layers", {"hidden": {"future_key": 1}}, "future_key"),
        ("train", "dropout", 1.5, "dropout is 1.5"),
        ("inputs", "future_key", 1, "future_key"),
        ("inputs", "fit", "future_fit", "future_fit"),
    ],
)
def test_unknown_key_or_value_asks_for_an_upgrade(tmp_path, section, key, value, expected_name):
    path = write_model(tmp_path, **{section: {key: value}})
    with pytest.raises(UserError, match="Upgrade cnnlab") as error:
        Model.load(path)
    message = str(error.value)
    assert message.startswith(str(path)) and expected_name in message
    assert len(message.removeprefix(str(path))) < 140
