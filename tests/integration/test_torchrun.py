"""Data-parallel training in two gloo processes."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.core.config import Train
from cnnlab.core.files import read_json
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model
from support.imports import ROOT

TORCHRUN_OPTIONS = "--standalone --local-addr 127.0.0.1 --nproc-per-node 2"


@pytest.fixture(autouse=True)
def use_loopback_interface(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def test_two_ranks_match_a_single_process_and_only_rank_zero_writes(digits, characters, tmp_path):
    # SGD's update is proportional to the gradient, so a wrongly scaled gradient is detected.
    sgd = {"optimizer": "sgd", "lr": 0.05, "epochs": 2, "batchnorm": True}
    policy = Policy(resolve_policy("affine"))
    jobs = {
        "classes": Job(digits, Train(**sgd, batch_size=29, steps=3, watch=["test"]), policy),
        "pairs": Job(characters, Train(**sgd, loss="pair_cross_entropy", pairs=65), policy),
        "groups": Job(characters, Train(**sgd, loss="prototypical", turns=True, batch_size=160)),
    }
    (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
    worker_script = ROOT / "tests/support/torchrun_worker.py"
    subprocess.run(["torchrun", *TORCHRUN_OPTIONS.split(), worker_script, tmp_path], check=True)

    assert not (tmp_path / "rank1").exists()
    for name, job in jobs.items():
        directories = tmp_path / "single" / name, tmp_path / "rank0" / name
        train_model(job, 0, directories[0])
        weights = [load_file(directory / "model.safetensors") for directory in directories]
        torch.testing.assert_close(*weights, rtol=1e-3, atol=2e-5)
        final_metrics = [read_json(directory / "history.json")[-1] for directory in directories]
        assert final_metrics[1] == pytest.approx(final_metrics[0], abs=0.004)
    scores = [
        np.load(tmp_path / name / "classes/epochs/2-test.npy") for name in ("single", "rank0")
    ]
    assert scores[1].shape == (2, digits.count_images("test"))
    np.testing.assert_allclose(scores[0][0], scores[1][0], atol=1e-3)


def test_train_stage_starts_torchrun_and_logs_once(project):
    single_metrics = project.read_json("artifacts/train/seed-1/history.json")[-1]
    output = project.run("dvc repro -f -s train", CNNLAB_TORCHRUN=TORCHRUN_OPTIONS)
    distributed_metrics = project.read_json("artifacts/train/seed-1/history.json")[-1]
    assert (
        distributed_metrics == pytest.approx(single_metrics, abs=0.01)
        and distributed_metrics != single_metrics
    )
    parent_runs, child_runs = project.list_runs()
    assert (len(parent_runs), len(child_runs), output.count("seed 1, epoch 2/2")) == (1, 2, 1)
