"""Learning rate schedules, label smoothing and the moving average, also across a resume."""

import contextlib
import math
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.core.files import read_json
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from cnnlab.train.objectives.classification import ClassificationObjective
from cnnlab.train.optimizers import create_optimizer
from cnnlab.train.schedules import create_scheduler
from support.interrupted import fit_two_epochs
from support.photos import PreparedDataset, write_class_directories
from support.projects import read_directory_bytes


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    with contextlib.chdir(directory := tmp_path_factory.mktemp("small_dataset")):
        prepared = PreparedDataset(write_class_directories(Path("photos"), {"a": 20, "b": 20}), 16)
    return Dataset(directory / prepared.dataset.directory)


@pytest.mark.parametrize(
    ("schedule", "compute_factor"),
    [
        ("cosine", lambda epochs: (1 + math.cos(math.pi * epochs / 6)) / 2),
        ("cosine_restarts", lambda epochs: (1 + math.cos(math.pi * (epochs % 2) / 2)) / 2),
        ("time_based", lambda epochs: 1 / (1 + 0.25 * epochs)),
        ("exponential", lambda epochs: 0.75 ** int(epochs)),
    ],
)
def test_schedule_matches_its_formula(schedule, compute_factor):
    train_config = Train(optimizer="sgd", lr=2.0, schedule=schedule, epochs=6, period=2, decay=0.25)
    optimizer = create_optimizer(nn.Sequential(nn.Linear(1, 1)), train_config)
    scheduler = create_scheduler(optimizer, train_config, 4)
    for step in range(24):
        assert optimizer.param_groups[0]["lr"] == pytest.approx(2 * compute_factor(step / 4))
        optimizer.step()
        scheduler.step()


def test_label_smoothing_applies_to_training_only(digits):
    train_config = Train(label_smoothing=0.2)
    model = Model.create(digits.inputs, train_config, torch.device("cpu"))
    objective = ClassificationObjective(Job(digits, train_config), model, 0)
    logits = model.compute_logits(digits.get_images("validation"))
    labels = torch.from_numpy(digits.get_labels("validation"))
    training_loss, _ = objective.compute_loss(logits, labels)
    smoothed_labels = 0.8 * F.one_hot(labels) + 0.02
    torch.testing.assert_close(training_loss, F.cross_entropy(logits, smoothed_labels))
    validation_loss = objective.evaluate_split("validation", model.network)[0].mean()
    assert validation_loss == pytest.approx(F.cross_entropy(logits, labels).item(), rel=1e-5)


def test_moving_average_is_evaluated_and_saved_but_does_not_affect_training(digits, tmp_path):
    def train_and_load(name, **options):
        train_model(Job(digits, Train(model="mlp", steps=1, **options)), 0, tmp_path / name)
        model = Model.load(tmp_path / name / "model.safetensors")
        return model, read_json(tmp_path / name / "history.json")[-1]

    runs = [train_and_load(str(epoch_count), epochs=epoch_count) for epoch_count in (1, 2, 3)]
    ema_model, ema_metrics = train_and_load("ema", epochs=3, moving_average=0.2)
    first, second, third = (model.output_layer.weight for model, _ in runs)
    expected_weight = 0.2 * (2 / 11 * first + 9 / 11 * second) + 0.8 * third
    torch.testing.assert_close(ema_model.output_layer.weight, expected_weight)
    _, metrics = runs[-1]
    assert ema_metrics["running_loss"] == metrics["running_loss"]
    assert ema_metrics["validation_loss"] != metrics["validation_loss"]
    predictions = ema_model.compute_logits(digits.get_images("validation")).argmax(1).numpy()
    accuracy = (predictions == digits.get_labels("validation")).mean()
    assert ema_metrics["validation_accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "leaky_relu", "pooling": "max", "dropout": 0.5, "schedule": "cosine"},
        {"optimizer": "sgd", "momentum": 0.9, "schedule": "cosine_restarts", "period": 3},
        {"optimizer": "adamw", "weight_decay": 0.1, "schedule": "time_based"},
        {"optimizer": "radam", "schedule": "exponential", "label_smoothing": 0.1},
        {"schedule": "one_cycle", "moving_average": 0.9, "batchnorm": True, "patience": 3},
        pytest.param(
            {"model": "ensnet_reduced", "epochs": 3, "steps": 1, "watch": []},
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda options: options.get("schedule", "ensnet"),
)
def test_resume_gives_identical_files(small_dataset, tmp_path, options):
    job = Job(small_dataset, Train(**{"epochs": 4, "steps": 3, "batch_size": 4} | options))
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    train_model(job, 0, uninterrupted)
    fit_two_epochs(job, resumed)
    train_model(job, 0, resumed)
    assert read_directory_bytes(resumed) == read_directory_bytes(uninterrupted)
