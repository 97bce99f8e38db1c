"""The compiled step must compute the same function as the eager step."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.models.losses import compute_losses
from cnnlab.models.model import Model
from cnnlab.train.acceleration import kernels
from cnnlab.train.acceleration.capture import FALLBACK_WARNING
from cnnlab.train.acceleration.compiler import compile_forward, compile_step
from cnnlab.train.acceleration.modes import EagerStep
from cnnlab.train.job import Job
from cnnlab.train.loop import append_action, train_model
from cnnlab.train.objectives.classification import ClassificationObjective
from cnnlab.train.optimizers import create_optimizer
from cnnlab.train.schedules import create_scheduler
from support.interrupted import fit_two_epochs
from support.photos import PreparedDataset, write_class_directories
from support.projects import read_directory_bytes

# After a fallback, these tests would compare eager execution with itself.
pytestmark = pytest.mark.filterwarnings(f"error:{FALLBACK_WARNING}")

# Tests with the same recipe share an entry in Inductor's cache.
BATCHNORM_MLP = {"model": "mlp", "batchnorm": True, "batch_size": 24}
TRAIN_COMPILED = """
import sys
from pathlib import Path
from cnnlab.core.config import Train
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model

dataset_directory, output_directory = map(Path, sys.argv[1:])
job = Job(Dataset(dataset_directory), Train(model="mlp", optimizer="sgd", epochs=1))
train_model(job, 0, output_directory, mode="compiled")
"""


@pytest.fixture(autouse=True)
def single_thread():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


class CompiledTraining:
    """A network with its compiled step, and an untouched copy of the network as `reference`."""

    def __init__(self, dataset, train_config):
        torch.manual_seed(0)
        job = Job(dataset, train_config)
        self.dataset, self.rng = dataset, np.random.default_rng(0)
        self.model = Model.create(dataset.inputs, train_config, job.device)
        self.network, self.reference = self.model.network, copy.deepcopy(self.model.network)
        optimizer = create_optimizer(self.network, train_config)
        scheduler = create_scheduler(optimizer, train_config, steps_per_epoch=1)
        eager = EagerStep(job, ClassificationObjective(job, self.model, 0), self.network, optimizer)
        step = compile_step(
            lambda images, targets: eager(images, targets),
            self.sample_batch(train_config.batch_size),
            self.network,
            optimizer,
            eager.is_scheduled,
        )
        self.step = append_action(step, scheduler.step) if scheduler else step

    def sample_batch(self, batch_size):
        indices = self.rng.integers(self.dataset.count_images("train"), size=batch_size)
        images = self.model.prepare_batch(self.dataset.get_images("train")[indices])
        return images, torch.tensor(self.dataset.get_labels("train")[indices])


def inject_matmul_fault(monkeypatch, factor):
    def multiply_wrongly(left, right):
        return (left[..., None] * right).sum(1) * factor

    monkeypatch.setitem(kernels.DECOMPOSITIONS, torch.ops.aten.mm.default, multiply_wrongly)


@pytest.mark.parametrize(
    "recipe",
    [
        {"model": "mlp", "loss": "sigmoid_mse", "batch_size": 8},
        {"model": "lenet5_conv", "batch_size": 32},
        {"model": "lenet5", "batchnorm": True, "loss": "double_softmax", "batch_size": 50},
    ],
    ids=lambda recipe: recipe["model"],
)
def test_gradients_match_eager_mode(digits, recipe, needs_compiler):
    train_config = Train(optimizer="sgd", lr=2.0, **recipe)
    training = CompiledTraining(digits, train_config)
    network, reference = training.network, training.reference
    images, labels = training.sample_batch(train_config.batch_size)
    totals = training.step(images, labels)

    logits = reference(images)
    losses = compute_losses(logits, labels, train_config)
    losses.mean().backward()
    correct_count = int((logits.argmax(1) == labels).sum())
    assert totals.tolist() == pytest.approx([losses.sum().item(), correct_count], rel=1e-5)
    for updated, initial in zip(network.parameters(), reference.parameters(), strict=True):
        assert initial.grad.abs().max() > 1e-4
        gradient = (initial - updated) / train_config.lr
        torch.testing.assert_close(gradient, initial.grad, rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(list(network.buffers()), list(reference.buffers()))

    forward = compile_forward(network.eval(), images)
    with torch.no_grad():
        torch.testing.assert_close(forward(images), network(images), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "recipe",
    [
        {"optimizer": "sgd", "momentum": 0.9, "schedule": "exponential"},
        {"optimizer": "adam"},
        {"optimizer": "adamw", "weight_decay": 1.0, "schedule": "exponential"},
        {"optimizer": "radam", "schedule": "exponential"},
    ],
    ids=lambda recipe: recipe["optimizer"],
)
def test_optimizer_steps_match_eager_mode(digits, recipe, needs_compiler):
    train_config = Train(**BATCHNORM_MLP, **recipe)
    training = CompiledTraining(digits, train_config)
    initial = training.reference.output[0].weight.clone()
    optimizer = create_optimizer(training.reference, train_config)
    for batch_size in [24] * 8 + [5] + [24] * 3:  # the smaller batch runs eagerly
        images, labels = training.sample_batch(batch_size)
        training.step(images, labels)
        optimizer.zero_grad()
        F.cross_entropy(training.reference(images), labels).backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9 if "schedule" in recipe else 1
    actual, expected = training.network.output[0].weight, training.reference.output[0].weight
    assert actual.dist(expected) < 0.01 * initial.dist(expected)


def test_resume_gives_identical_files(digits, tmp_path, needs_compiler):
    train_config = Train(**BATCHNORM_MLP, epochs=3, steps=5)
    job = Job(digits, train_config, Policy(resolve_policy("shift")))
    train_model(job, 0, tmp_path / "reference", mode="compiled")
    fit_two_epochs(job, tmp_path / "resumed", mode="compiled")
    train_model(job, 0, tmp_path / "resumed", mode="compiled")
    expected = read_directory_bytes(tmp_path / "reference")
    assert read_directory_bytes(tmp_path / "resumed") == expected


def test_rgb_training_with_class_weights_and_two_threads_matches_eager_mode(
    working_directory, needs_compiler
):
    write_class_directories(working_directory / "photos", {"a": 60, "b": 15})
    train_config = Train(optimizer="sgd", lr=0.05, batch_size=16, epochs=2, all_cores=True)
    job = Job(PreparedDataset("photos").dataset, train_config, balance="weights")
    weights = {}
    for mode, thread_count in ("eager", 1), ("compiled", 2):
        torch.set_num_threads(thread_count)
        train_model(job, 0, working_directory / mode, mode=mode)
        weights[mode] = load_file(working_directory / mode / "model.safetensors")
    torch.testing.assert_close(weights["compiled"], weights["eager"])


@pytest.mark.parametrize("factor", [2.0, float("nan")])
def test_miscompiled_step_is_detected_and_not_used(digits, monkeypatch, factor, needs_compiler):
    inject_matmul_fault(monkeypatch, factor)
    train_config = Train(model="mlp", optimizer="sgd", lr=1.0)
    with pytest.warns(UserWarning, match=f"{FALLBACK_WARNING}.*disagrees"):
        training = CompiledTraining(digits, train_config)
    images, labels = training.sample_batch(train_config.batch_size)
    training.step(images, labels)
    F.cross_entropy(training.reference(images), labels).backward()
    initial = training.reference.output[0].weight
    torch.testing.assert_close(training.network.output[0].weight, initial - initial.grad)


def test_unexpected_fallback_fails_the_test(digits, monkeypatch):
    def raise_compiler_error(*args, **kwargs):
        raise RuntimeError("compilation failed")

    monkeypatch.setattr("torch._inductor.standalone_compile", raise_compiler_error)
    with pytest.raises(UserWarning, match=f"{FALLBACK_WARNING}.*compilation failed"):
        CompiledTraining(digits, Train(model="mlp", optimizer="sgd"))


def test_training_falls_back_without_a_compiler(digits, tmp_path):
    environment = {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", TRAIN_COMPILED, digits.directory, tmp_path / "seed"]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert FALLBACK_WARNING in process.stderr and "No working C++ compiler" in process.stderr
    assert (tmp_path / "seed/model.safetensors").exists()
