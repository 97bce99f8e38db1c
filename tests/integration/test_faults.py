"""After a crash, corruption or a full disk, no partial output is used and a rerun recovers."""

import hashlib
import shutil
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.models.model import Model
from support.imports import ROOT
from support.inputs import create_inputs
from support.projects import Project, list_stages_run, read_directory_bytes

STAGES = ["download", "preprocess", "augment", "train", "evaluate", "compare"]


def overwrite_read_only_file(path, content):
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(0o444)


def test_clone_reproduces_identical_files_after_each_stage_is_killed(first_run, tmp_path):
    """The clone has core.autocrlf set, as on Windows, and no network access."""
    first_run.run(f"git clone -q -c core.autocrlf=true . {tmp_path}/clone")
    clone = Project(tmp_path / "clone", {"PYTHONPATH": str(ROOT / "tests/support/fault_injection")})
    for stage in STAGES:
        # SIGINT differs from SIGKILL where MLflow runs are open.
        for signal_name in ["SIGKILL"] + ["SIGINT"] * (stage in ("train", "compare")):
            output = clone.run(
                "dvc repro", expect_failure=True, INJECT_SIGNAL=f"{stage} {signal_name}"
            )
            assert list_stages_run(output)[-1] == stage
    output = clone.run("dvc repro")
    assert "Reproduced exactly" in output and "artifacts/report.html" in output
    assert clone.run("git status --porcelain") == ""
    assert list_stages_run(clone.run("dvc repro")) == []
    parent_runs, seed_runs = clone.list_runs()
    assert [run.info.status for run in parent_runs + seed_runs] == ["FINISHED"] * 3

    predictions = pd.read_csv(clone.root / "artifacts/evaluate/predictions.csv")
    accuracy = clone.read_json("metrics/evaluate.json")["accuracy"]
    assert accuracy["mean"] == pytest.approx((predictions.label == predictions.predicted).mean())
    assert 0.8 < accuracy["low"] < accuracy["mean"] < accuracy["high"] < 1


def test_concurrent_run_is_refused_and_killed_run_leaves_no_processes(project):
    project.edit_file("params.yaml", "epochs: 2", "epochs: 50")
    process = project.start("dvc repro train")
    assert any("epoch 2/50" in line for line in process.stdout)
    assert "is busy" in project.run("dvc repro train", expect_failure=True)

    children = psutil.Process(process.pid).children(recursive=True)
    [child for child in children if "stages.train" in child.cmdline()][-1].kill()
    process.communicate(timeout=60)  # returns once no worker holds the pipe
    assert "missing or incomplete" in project.run("python -m stages.compare", expect_failure=True)
    assert {run.info.status for runs in project.list_runs() for run in runs} == {"RUNNING"}

    project.run("git checkout -q params.yaml")
    project.run("dvc checkout -q dvc.yaml")
    project.run("python -m stages.compare")
    assert sorted(run.info.status for run in project.list_runs()[0]) == ["FINISHED", "KILLED"]
    assert "RUNNING" not in {run.info.status for run in project.list_runs()[1]}


def test_corrupt_cache_entry_is_detected_and_recomputed(project):
    directory = project.root / "artifacts/preprocess"
    expected_files = read_directory_bytes(directory)
    content = expected_files[Path("images.npy")]
    digest = hashlib.md5(content).hexdigest()
    entry = project.root / ".dvc/cache/files/md5" / digest[:2] / digest[2:]
    overwrite_read_only_file(entry, content[:-1] + b"\x07")
    shutil.rmtree(directory)

    project.edit_file("params.yaml", "policy: none", "policy: affine")
    assert "images.npy was corrupt" in project.run("dvc repro augment", expect_failure=True)
    assert list_stages_run(project.run("dvc repro augment")) == ["preprocess", "augment"]
    assert read_directory_bytes(directory) == expected_files and entry.read_bytes() == content

    for listing in project.root.glob(".dvc/cache/files/md5/*/*.dir"):
        overwrite_read_only_file(listing, listing.read_bytes()[:20])
    project.run("dvc repro augment")
    project.run("dvc repro augment")
    assert list_stages_run(project.run("dvc repro augment")) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize(("stage", "suffix"), [("preprocess", ".npy"), ("train", ".checkpoint")])
def test_full_disk_is_reported_and_preserves_outputs(project, stage, suffix):
    expected_files = read_directory_bytes(project.root / "artifacts" / stage)
    output = project.run(f"prlimit --fsize=300000 python -m stages.{stage}", expect_failure=True)
    assert "Not enough disk space to write" in output and suffix in output
    assert read_directory_bytes(project.root / "artifacts" / stage) == expected_files
    assert not (project.root / ".cnnlab/mlflow.db").exists(), "a partial database was left behind"


@pytest.mark.parametrize(
    "corrupt_bytes",
    [
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b"255.0", b"256.0", 1),
        lambda content: content[:-100],
    ],
)
def test_corrupt_model_file_is_rejected(tmp_path, corrupt_bytes):
    path = tmp_path / "model.safetensors"
    Model.create(create_inputs(32), Train(batchnorm=True), torch.device("cpu")).save(path)
    assert Model.load(path).train_config.batchnorm
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    with pytest.raises(UserError, match="is corrupt"):
        Model.load(path)
