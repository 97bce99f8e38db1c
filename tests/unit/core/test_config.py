import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.core.config import Config, Train
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema, read_yaml
from cnnlab.core.study import load_experiment
from support.imports import ROOT


@pytest.fixture
def load_config(working_directory):
    def load_config(content):
        (working_directory / "params.yaml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return load_experiment().config

    return load_config


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        ("train: {batchnorm: ture}", ["train.batchnorm", "'ture'", "true or false"]),
        ("train: {batchnorm: yes}", ["train.batchnorm", "true or false"]),
        ("train: {lr: -0.1}", ["train.lr", "greater than 0"]),
        ("train: {lr: .nan}", ["train.lr", "finite"]),
        ("train: {epoch: 3}", ["train", "'epoch'", "Did you mean 'epochs'", "batch_size"]),
        ("trian: {}", ["'trian'", "Did you mean 'train'"]),
        ("train: {model: vgg}", ["train.model", "mlp, lenet5", "timm/NAME"]),
        ("train: {seeds: 3}", ["train.seeds", "list"]),
        ("train: {seeds: []}", ["train.seeds", "at least 1"]),
        ("train: {seeds: [1, 1]}", ["seeds", "only once"]),
        ("train: {batchnorm: true, batch_size: 1}", ["batch_size", "2 or more"]),
        ("preprocess: {size: 12}", ["preprocess.size", "lenet5", "16 or more"]),
        ("augment: {policy: 3}", ["augment.policy", "list of transforms"]),
        ("train: {lr: 1, lr: 2}", ["duplicate key"]),
        ("train: [", ["not valid YAML"]),
        ("", ["key: value"]),
    ],
)
def test_invalid_params_error_names_key_and_remedy(load_config, text, expected_parts):
    with pytest.raises(UserError) as error:
        load_config(text)
    for part in ["params.yaml", *expected_parts]:
        assert part in str(error.value)


@pytest.mark.parametrize(("text", "expected"), [("1e-5", 1e-5), ("1e-05", 1e-5), ("1", 1.0)])
def test_float_accepts_scientific_and_integer_notation(load_config, text, expected):
    assert load_config(f"train: {{lr: {text}}}").train.lr == expected


def test_choices_are_case_insensitive(load_config):
    assert load_config("train: {optimizer: RAdam}").train.optimizer == "radam"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_params_with_byte_order_mark_and_crlf_are_read(load_config, encoding):
    assert load_config("train:\r\n  batchnorm: True\r\n".encode(encoding)).train.batchnorm is True


@given(
    key=st.sampled_from(sorted(Config().to_flat_dict())),
    value=st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists
    ),
)
def test_any_value_is_preserved_or_rejected_by_key(key, value):
    section, name = key.split(".")
    try:
        parsed = parse_schema(Config, {section: {name: value}}, "params.yaml").to_flat_dict()[key]
    except UserError as error:
        assert name in str(error)
    else:
        assert parsed == pytest.approx(value) if isinstance(parsed, float) else parsed == value


def test_params_file_lists_every_key():
    params = read_yaml(ROOT / "params.yaml")
    keys = {f"{section}.{key}" for section, values in params.items() for key in values}
    assert keys == set(Config().to_flat_dict())


def test_docs_list_every_key():
    page = (ROOT / "docs/parameters.md").read_text(encoding="utf-8")
    assert [key for key in Config().to_flat_dict() if f"`{key}`" not in page] == []


def test_default_fast_path_is_omitted_from_stored_settings():
    config = Config()
    assert config.to_flat_dict().keys() - config.to_stored_dict().keys() == {"train.fast_path"}
    assert "fast_path" not in config.train.to_stored_dict()
    assert config.matches_settings(config.to_stored_dict())


def test_disabled_fast_path_is_stored():
    config = Config(train=Train(fast_path=False))
    assert config.to_stored_dict()["train.fast_path"] is False
    assert config.train.to_stored_dict()["fast_path"] is False
    assert config.matches_settings(config.to_stored_dict())
    assert not config.matches_settings(Config().to_stored_dict())
    assert not Config().matches_settings(config.to_stored_dict())
