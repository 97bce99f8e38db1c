"""Training in local worker processes."""

import subprocess
import sys

import pytest

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Config, Train
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.models.model import Model
from cnnlab.train.executors.dispatch import train_seeds
from cnnlab.train.executors.local import send_epochs
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import resolve_objective
from cnnlab.train.run import run_train
from support.imports import ROOT
from support.projects import read_directory_bytes

pytestmark = pytest.mark.xdist_group("forkserver")  # so that the server starts once

LIST_WORKER_MODULES = """
from stages.train import PRELOADED_MODULES, get_worker_context
worker = get_worker_context(*PRELOADED_MODULES).Process(
    target=exec, args=("import sys; print(*sys.modules, flush=True)",)
)
worker.start()
worker.join()
"""


def ignore_epoch(seed, metrics):
    pass


def test_seed_is_independent_of_other_seeds_and_core_count(digits, tmp_path, monkeypatch):
    def train_and_read(name, seeds, core_count):
        monkeypatch.setenv("CNNLAB_CORES", str(core_count))
        job = Job(digits, Train(epochs=1, steps=4, seeds=seeds), Policy(resolve_policy("affine")))
        train_seeds(job, tmp_path / name, ignore_epoch)
        return {seed: read_directory_bytes(tmp_path / name / f"seed-{seed}") for seed in seeds}

    concurrent = train_and_read("concurrent", [0, 1], core_count=2)
    assert concurrent == train_and_read("sequential", [0, 1], core_count=1)
    assert concurrent[0] != concurrent[1] == train_and_read("single", [1], core_count=2)[1]


def test_divergence_stops_every_seed(digits, tmp_path):
    train_config = Train(
        model="mlp", optimizer="sgd", lr=1e20, epochs=10_000, seeds=[0, 1, 2], fast_path=False
    )
    with pytest.raises(UserError, match=r"epoch 1\. Lower train\.lr"):
        train_seeds(Job(digits, train_config), tmp_path, ignore_epoch)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_early_stopping_saves_the_best_epoch_of_each_seed(characters, tmp_path):
    train_config = Train(
        model="mlp", loss="prototypical", lr=0.01, epochs=99, patience=2, seeds=[0, 1]
    )
    job, reported = Job(characters, train_config, Policy(resolve_policy("strokes"))), {0: [], 1: []}
    train_seeds(job, tmp_path, lambda seed, metrics: reported[seed].append(metrics))
    for seed in 0, 1:
        history = read_json(tmp_path / f"seed-{seed}/history.json")
        assert history == reported[seed]
        best = max(history, key=lambda metrics: metrics["validation_accuracy"])
        assert len(history) == best["epoch"] + 2
        model = Model.load(tmp_path / f"seed-{seed}/model.safetensors")
        objective = resolve_objective(train_config)(job, model, seed)
        losses, _ = objective.evaluate_split("validation", model.network)
        assert losses.mean() == pytest.approx(best["validation_loss"], rel=1e-4)


def test_run_train_warns_only_of_unread_non_default_keys(digits, working_directory):
    # The exponential schedule reads decay and not period. pairs is unread, but at its default.
    options = {"schedule": "exponential", "decay": 0.5, "period": 3, "pairs": Train().pairs}
    config = Config(train=Train(model="mlp", epochs=1, steps=1, seeds=[0], **options))
    experiment, lines = Experiment(config), []
    write_json(experiment.get_output_directory("augment") / "policy.json", {"transforms": []})
    experiment.get_output_directory("preprocess").symlink_to(digits.directory)
    run_train(experiment, lines.append)
    [warning] = [line for line in lines if line.startswith("Warning")]
    assert "train.period is 3" in warning and "no effect" in warning
    assert (experiment.get_output_directory("train") / "seed-0/model.safetensors").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms have no fork server")
def test_train_stage_preloads_the_worker_modules():
    command = [sys.executable, "-c", LIST_WORKER_MODULES]
    modules = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert {send_epochs.__module__, "stages", "torch._dynamo"} <= set(modules)
