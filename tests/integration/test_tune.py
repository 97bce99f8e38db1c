"""`cnnlab tune`, with the real Optuna, MLflow and DVC."""

import shlex
import signal
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from dvc.utils.hydra import apply_overrides

from cnnlab.core.config import Config
from cnnlab.core.schema import parse_schema, read_yaml
from cnnlab.tune.overrides import format_dvc_command
from cnnlab.tune.run import tune_workbench
from support.drawings import write_characters
from support.projects import wait_until

SEARCH_SPACE = """
trials: 9
space:
  train.lr: {low: 1.0e-6, high: 0.01, log: true}
  train.layers.output.l2: {low: 0, high: 0.001}
  augment.policy: [none, [{Distort: {rotation: 5}}]]
  preprocess.size: [12]
"""


def test_killed_search_resumes_and_best_trial_is_reproducible(project):
    project.edit_file("params.yaml", "model: lenet5 ", "model: mlp ")
    project.edit_file("params.yaml", "seeds: [0, 1]", "seeds: [0]")
    (project.root / "tune.yaml").write_text(SEARCH_SPACE)
    process = project.start("cnnlab tune", CNNLAB_CORES="2")

    def has_unfinished_trial():
        assert process.poll() is None, process.stdout.read()
        return any(project.root.glob(".cnnlab/tune/*/*/model.checkpoint"))

    wait_until(has_unfinished_trial)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    output = project.run("cnnlab tune", CNNLAB_CORES="2")

    results_directory = project.root / "artifacts/tune"
    trials = pd.read_csv(results_directory / "trials.csv")
    assert len(trials) == 9 and set(trials["state"]) == {"complete", "pruned"}
    assert (trials["epochs"] == trials["state"].map({"complete": 2, "pruned": 1})).all()
    assert {file.stem for file in results_directory.glob("*.png")} == {"history", "importance"}
    assert not list(project.root.glob(".cnnlab/tune/data/**/*.npy"))
    [database] = project.root.glob(".cnnlab/tune/*/study.db")
    attempts = optuna.load_study(study_name="search", storage=f"sqlite:///{database}").trials
    interrupted_lrs = [trial.params["train.lr"] for trial in attempts if trial.state.name == "FAIL"]
    assert interrupted_lrs
    assert all(np.isclose(trials["train.lr"], lr, 0.01, 0).any() for lr in interrupted_lrs)

    [parent], children = project.list_runs("tune")
    statuses = trials["state"].map({"complete": "FINISHED", "pruned": "KILLED"})
    expected_runs = zip("trial " + trials["trial"].astype(str), statuses, strict=True)
    assert sorted((run.info.run_name, run.info.status) for run in children) == sorted(expected_runs)
    assert all("validation_accuracy" in run.data.metrics for run in children)
    assert not any("test" in name for run in children for name in run.data.metrics)
    assert {run.data.params["preprocess.size"] for run in children} == {"12"}
    best_accuracy = trials["validation_accuracy"][trials["state"] == "complete"].max()
    assert parent.data.metrics["best_validation_accuracy"] == pytest.approx(best_accuracy)

    project.run(output.partition("Next")[2].strip() + " train")
    history = project.read_json("artifacts/train/seed-0/history.json")
    assert history[-1]["validation_accuracy"] == pytest.approx(best_accuracy)


def test_one_shot_search_continues_after_a_failed_trial(working_directory, monkeypatch):
    monkeypatch.setenv("CNNLAB_CORES", "1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "none:none")
    write_characters(Path("data/mine"), range(24))
    Path("params.yaml").write_text(
        "{data: {name: mine}, preprocess: {size: 16, split_by: identity, validation: 0.3},"
        "train: {model: mlp, loss: prototypical, epochs: 1, batch_size: 16}}"
    )
    Path("tune.yaml").write_text(
        "space: {train.batch_size: [7, 16], train.dropout: {low: 0, high: 0.5}}"
    )
    summary = dict(tune_workbench(Path("tune.yaml"), 6, lambda line: None))
    trials = pd.read_csv("artifacts/tune/trials.csv").set_index("train.batch_size")
    assert trials["problem"][[7]].str.contains("steps of 4").all()
    assert (trials["state"][[16]] == "complete").all()
    assert summary["Next"].startswith("dvc exp run -S ++train.dropout=0.")


def test_search_stops_when_the_space_is_exhausted(working_directory, monkeypatch):
    monkeypatch.setenv("CNNLAB_CORES", "1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "none:none")
    write_characters(Path("data/mine"), range(4))
    Path("params.yaml").write_text(
        "{data: {name: mine}, preprocess: {size: 8, validation: 0.3},"
        "train: {model: mlp, epochs: 1}}"
    )
    Path("tune.yaml").write_text("space: {train.batch_size: [2, 4, 8, 16]}")
    for trial_count in 2, 6:
        tune_workbench(Path("tune.yaml"), trial_count, (lines := []).append)
        is_reported = "The search space is exhausted: all 4 points are done." in lines
        assert is_reported == (trial_count == 6)
    assert sorted(pd.read_csv("artifacts/tune/trials.csv")["train.batch_size"]) == [2, 4, 8, 16]


def test_dvc_command_replaces_a_mapping_without_merging(tmp_path):
    params_file = tmp_path / "params.yaml"
    params_file.write_text("train: {layers: {f6: {lr: 0.1}}}\npreprocess: {keep: {}}")
    params = read_yaml(params_file)
    sections = {"train": {"layers": {"c1": {"l2": 1e-5}}}, "preprocess": {"keep": {"3": 0.5}}}
    expected_config = parse_schema(Config, sections, "")
    command = format_dvc_command(expected_config, parse_schema(Config, params, ""), params)
    apply_overrides(str(params_file), shlex.split(command)[4::2])
    assert parse_schema(Config, read_yaml(params_file), "") == expected_config
