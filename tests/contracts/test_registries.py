"""Every registry entry resolves, trains, is documented, and lists the keys that it reads."""

import contextlib
import math
import re
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

import pytest
import torch

from cnnlab.augment.transforms import BATCH_TRANSFORMS
from cnnlab.core.config import Config
from cnnlab.core.registry import (
    CONDITIONAL_KEYS,
    CUSTOM_MODEL,
    LOSSES,
    MODELS,
    OPTIMIZERS,
    SCHEDULES,
    TASKS,
    TIMM_MODEL,
    get_model_spec,
)
from cnnlab.core.unread_keys import list_unread_keys
from cnnlab.download.run import download_dataset
from cnnlab.models.model import Model
from cnnlab.preprocess.run import build_dataset
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from support.drawings import write_characters
from support.imports import ROOT
from support.photos import BACKBONE

TIMM_NAME, CUSTOM_NAME = f"timm/{BACKBONE}", "models/example.py"
SLOW_MODELS = {"ensnet", "koch", TIMM_NAME}
BASE_SETTINGS = {
    "train.model": "mlp",
    "train.loss": "cross_entropy",
    "train.frozen": False,  # so that either this or train.pretrained can change
    "train.batch_size": 8,
    "train.epochs": 1,
    "train.pairs": 8,
    "train.trials": 4,
}
CHANGED_VALUES = {
    "preprocess.scaling": "zscore",
    "train.betas": [0.5, 0.9],
    "train.bias_init": 0.3,
    "train.decay": 0.5,
    "train.epsilon": 0.01,
    "train.frozen": True,
    "train.pairs": 6,
    "train.period": 1,
    "train.pretrained": False,
    "train.trials": 40,
}


def list_references():
    specs = [TIMM_MODEL, CUSTOM_MODEL]
    for registry in TASKS, LOSSES, MODELS, OPTIMIZERS, SCHEDULES:
        specs += registry.values()
    values = {value for spec in specs for value in asdict(spec).values() if isinstance(value, str)}
    references = {value for value in values if re.fullmatch(r"\w+([.:]\w+)+", value)}
    return sorted(references | {*BATCH_TRANSFORMS.values()})


def list_model_loss_pairs():
    """Each model with one loss per head that it can have."""
    loss_by_head = {spec.head: name for name, spec in reversed(LOSSES.items())}
    for model in *MODELS, TIMM_NAME:
        has_head = not get_model_spec(model).has_output_layer
        for loss in loss_by_head.values() if has_head else ["cross_entropy"]:
            yield model, loss


def create_config(settings):
    """The smallest configuration with these flat `settings`."""
    settings = BASE_SETTINGS | settings
    settings["preprocess.size"] = max(4, get_model_spec(settings["train.model"]).min_input_size)
    settings["preprocess.split_by"] = TASKS[LOSSES[settings["train.loss"]].task].split_by
    sections = {"preprocess": {"validation": 0.25, "copies": "exact"}, "train": {}}
    for key, value in settings.items():
        section, _, name = key.partition(".")
        sections[section][name] = value
    return Config(**sections)


@pytest.fixture(scope="module")
def get_dataset(tmp_path_factory):
    """Returns the dataset of a Config: 8 classes of 4 images."""
    directory = tmp_path_factory.mktemp("registries")
    with contextlib.chdir(directory):
        source = write_characters(Path("characters"), range(8), 4)
        download_dataset(source, directory / "cache", directory / "download")
    datasets = {}

    def get_dataset(config):
        if (key := config.preprocess.model_dump_json()) not in datasets:
            output_directory = directory / str(len(datasets))
            with contextlib.chdir(directory):  # the manifest has relative paths
                datasets[key] = build_dataset(Path("download"), config.preprocess, output_directory)
        return datasets[key]

    return get_dataset


@pytest.fixture(autouse=True)
def provide_model_files(request, working_directory):
    """The custom model's source, and the pretrained weights for tests that use the backbone."""
    shutil.copytree(ROOT / "models", working_directory / "models")
    if BACKBONE in request.node.name:
        request.getfixturevalue("cached_backbone")


def train_and_load(config, dataset):
    """The trained model, and the metrics of each epoch."""
    history = []
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as directory:
        train_model(Job(dataset, config.train), 0, Path(directory), history.append, mode="eager")
        return Model.load(Path(directory, "model.safetensors")), history


def create_initial_model(config, dataset):
    torch.manual_seed(0)
    return Model.create(dataset.inputs, config.train, torch.device("cpu"))


def have_equal_parameters(first, second):
    pairs = zip(first.network.parameters(), second.network.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def assert_training_changes_parameters(config, dataset):
    model, [metrics] = train_and_load(config, dataset)
    assert math.isfinite(metrics["running_loss"]) and math.isfinite(metrics["validation_loss"])
    assert not have_equal_parameters(model, create_initial_model(config, dataset))


def assert_only_read_keys_have_an_effect(settings, keys, compute_result):
    """`compute_result` maps a Config to a model and its scores."""
    config = create_config(settings)
    baseline_model, baseline_scores = compute_result(config)

    def has_effect(changed_keys):
        changes = {key: CHANGED_VALUES[key] for key in changed_keys}
        model, scores = compute_result(create_config(settings | changes))
        return scores != baseline_scores or not have_equal_parameters(model, baseline_model)

    unread_keys = list_unread_keys(config.to_flat_dict())
    assert not has_effect(unread_keys), f"One of {unread_keys} is read, but is not listed as read."
    for key in keys:
        assert key in unread_keys or has_effect([key]), f"{key} is listed as read, but is not read."


@pytest.mark.slow  # it imports MLflow and the plotting libraries
def test_all_references_resolve():
    references = list_references()
    assert {"torch:sigmoid", MODELS["mlp"].builder} < {*references}
    for reference in references:
        target = resolve_name(reference)
        assert callable(target) if ":" in reference else target.__name__ == reference


def test_all_names_are_documented():
    docs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md"))
    names = [*MODELS, *LOSSES, *OPTIMIZERS, *SCHEDULES, *BATCH_TRANSFORMS]
    assert [name for name in names if f"`{name}`" not in docs] == []


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW_MODELS else [])
        for name in (*MODELS, TIMM_NAME, CUSTOM_NAME)
    ],
)
def test_model_trains(get_dataset, model):
    config = create_config({"train.model": model, "train.steps": 1, "train.optimizer": "sgd"})
    assert_training_changes_parameters(config, get_dataset(config))


@pytest.mark.parametrize("loss", LOSSES)
def test_loss_trains(get_dataset, loss):
    model = LOSSES[loss].required_model or "mlp"
    config = create_config({"train.model": model, "train.loss": loss, "train.batch_size": 16})
    assert_training_changes_parameters(config, get_dataset(config))


def test_every_conditional_key_has_a_changed_value():
    settings = create_config({}).to_flat_dict()
    assert sorted(CHANGED_VALUES) == sorted(CONDITIONAL_KEYS)
    assert all(value != settings[key] for key, value in CHANGED_VALUES.items())


@pytest.mark.slow
@pytest.mark.parametrize(("model", "loss"), list(list_model_loss_pairs()))
def test_unread_keys_match_the_initial_model(get_dataset, model, loss):
    def compute_result(config):
        dataset = get_dataset(config)
        initial_model = create_initial_model(config, dataset)
        return initial_model, initial_model.compute_logits(dataset.get_images()[:2]).tolist()

    settings = {"train.model": model, "train.loss": loss}
    keys = ["train.bias_init", "preprocess.scaling"]
    assert_only_read_keys_have_an_effect(settings, keys, compute_result)


@pytest.mark.parametrize(
    "settings",
    [
        *({"train.optimizer": name} for name in OPTIMIZERS),
        *({"train.optimizer": "sgd", "train.schedule": name} for name in SCHEDULES),
        *(
            {
                "train.optimizer": "sgd",
                "train.loss": name,
                "train.model": spec.required_model or "mlp",
            }
            for name, spec in LOSSES.items()
        ),
        pytest.param({"train.optimizer": "sgd", "train.model": TIMM_NAME}, marks=pytest.mark.slow),
    ],
    ids=lambda settings: "-".join(settings.values()),
)
def test_unread_keys_match_the_training_run(get_dataset, settings):
    def compute_result(config):
        return train_and_load(config, get_dataset(config))

    # Some schedules act only between epochs, and RAdam uses train.epsilon from its sixth step.
    settings = settings | {"train.epochs": 1 if "train.loss" in settings else 3}
    assert_only_read_keys_have_an_effect(settings, CONDITIONAL_KEYS, compute_result)


def test_custom_model_is_assumed_to_read_every_key():
    assert list_unread_keys({"train.model": CUSTOM_NAME}) == []
