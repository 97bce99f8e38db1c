"""The root pipeline, with the real DVC and MLflow."""

import os
import re
import signal

import pytest
from mlflow import MlflowClient

from support.projects import Project, list_stages_run, read_directory_bytes


def list_artifact_paths(client, run, directory=None):
    return [artifact.path for artifact in client.list_artifacts(run.info.run_id, directory)]


def test_batchnorm_experiment_is_compared_logged_and_reverted_from_cache(project):
    baseline_accuracy = project.read_json("metrics/evaluate.json")["accuracy"]["mean"]
    output = project.run("dvc exp run -n with-norm -S train.batchnorm=true")
    assert list_stages_run(output) == ["train", "evaluate", "compare"]
    assert "train.batchnorm: false -> true" in output
    assert "warning" not in output.lower()
    accuracy = project.read_json("metrics/evaluate.json")["accuracy"]["mean"]
    difference = project.read_json("metrics/compare.json")["difference"]
    assert difference["low"] < difference["mean"] == pytest.approx(accuracy - baseline_accuracy)
    assert "accuracy.mean" in project.run("dvc metrics diff")
    assert "with-norm" in project.run("dvc exp show --only-changed")
    project.run("dvc plots diff")
    assert "Held-out accuracy" in (project.root / "dvc_plots/index.html").read_text()
    assert len(list(project.root.glob("dvc_plots/static/*confusion.png"))) == 2

    # The store has no run of this cached result, so compare logs it, and must do so only once.
    output = project.run("dvc exp run -S train.batchnorm=false")
    assert list_stages_run(output) == ["compare"] and "Reproduced exactly" in output
    project.run("dvc repro -f -s compare")
    assert f"{100 * difference['mean']:+.2f} points" in project.run("cnnlab compare HEAD with-norm")
    assert "No result is called 'nope'" in project.run("cnnlab compare nope", expect_failure=True)

    client = project.get_mlflow_client()
    parents, children = project.list_runs(client=client)
    assert (len(parents), len(children)) == (2, 4)
    assert {run.info.status for run in parents + children} == {"FINISHED"}
    runs_by_batchnorm = {run.data.params["train.batchnorm"]: run for run in parents}
    assert runs_by_batchnorm["false"].data.metrics["accuracy"] == baseline_accuracy
    assert runs_by_batchnorm["true"].data.metrics["accuracy"] == accuracy
    tags = runs_by_batchnorm["true"].data.tags
    assert tags["mlflow.runName"].startswith("lenet5 on mnist5k, batchnorm=true")
    assert tags["dvc.experiment"] == "with-norm"
    assert tags["mlflow.source.git.commit"] == project.run("git rev-parse HEAD").strip()
    assert tags["data.hash"] == project.read_json("artifacts/preprocess/dataset.json")["digest"]
    for run in parents:
        assert "report/confusion.png" in list_artifact_paths(client, run, "report")
    for run in children:
        curve = client.get_metric_history(run.info.run_id, "validation_accuracy")
        assert [point.step for point in curve] == [1, 2]
        assert list_artifact_paths(client, run) == ["model.safetensors"]


def test_temporary_copies_run_the_queued_code_and_log_to_the_project(first_run, tmp_path):
    project = first_run.copy(tmp_path / "my project")  # DVC's queue needs an ASCII path
    overrides = "-S train.lr=1e-5 -S train.seeds=[0] -S train.epochs=1"
    project.run(f"dvc exp run --queue {overrides} -S augment.policy=none,shift dvc.yaml")
    project.edit_file("src/cnnlab/train/loop.py", "torch.manual_seed(seed)", "raise SystemExit(1)")
    # PYTHONPATH simulates an editable install of this checkout.
    project.run("dvc exp run --run-all -j 2", PYTHONPATH=str(project.root / "src"))
    project.run("git checkout -q src")
    output = project.run(
        f"dvc exp run --temp {overrides} -S augment.policy=shift dvc.yaml",
        MLFLOW_TRACKING_URI="sqlite:///relative.db",
    )
    assert "With one seed" in output and "cnnlab ui" in output

    relative_store = MlflowClient(f"sqlite:///{project.root}/relative.db")
    for client, policies in (
        (project.get_mlflow_client(), ["none", "shift"]),
        (relative_store, ["shift"]),
    ):
        parents, children = project.list_runs(client=client)
        assert sorted(run.data.params["augment.policy"] for run in parents) == policies
        assert len(children) == len(policies)
        assert {run.info.status for run in parents + children} == {"FINISHED"}
        for run in parents:
            assert run.data.params["train.lr"] == "1e-05"
            assert "report.html" in list_artifact_paths(client, run)


def test_editing_plots_metrics_report_and_tracking_does_not_retrain(project):
    for package in "plots", "metrics", "report", "tracking":
        files = list((project.root / "src/cnnlab" / package).rglob("*.py"))
        assert files, package
        for file in files:
            file.write_bytes(file.read_bytes() + b"# edited\n")
    project.edit_file("src/cnnlab/plots/style.py", '"font.size": 9', '"font.size": 10')
    stages = list_stages_run(project.run("dvc repro"))
    assert stages == ["preprocess", "augment", "evaluate", "compare"]


def test_unread_key_gets_a_warning_and_no_verdict(project):
    output = project.run("dvc exp run -S train.period=7")  # the constant schedule does not read it
    assert "Warning: train.period is 7" in output
    assert re.search(r"No effect +train\.period", output)
    assert re.search(r"Conclusion +The change was not applied", output)


def test_invalid_setting_fails_the_first_stage(project):
    output = project.run("dvc exp run -S preprocess.size=8", expect_failure=True)
    assert list_stages_run(output) == ["preprocess"]
    assert "preprocess.size is 8, but train.model lenet5 needs 16 or more" in output
    project.edit_file("params.yaml", "size: 8", "size: 20")
    for command in "cnnlab baseline", "cnnlab compare baseline":
        assert "stale: preprocess.size changed" in project.run(command, expect_failure=True)
    project.commit_all()
    output = project.run("cnnlab compare HEAD~ HEAD", expect_failure=True)
    assert "The result of HEAD is stale: preprocess.size changed" in output


def test_another_test_set_needs_a_new_baseline(project, shared_datasets):
    overrides = (
        "-S data.name=mnist -S preprocess.size=14 "
        "-S train.model=mlp -S train.epochs=1 -S train.steps=20"
    )
    output = project.run(f"dvc exp run {overrides}", CNNLAB_MIRROR=str(shared_datasets))
    assert "cannot be compared" in output and "cnnlab baseline" in output
    assert "10,000 test images" in project.run("cnnlab baseline")
    assert project.read_json("metrics/compare.json")["difference"] == {
        "mean": 0,
        "low": 0,
        "high": 0,
    }
    assert "Reproduced exactly" in project.run("dvc repro")


def test_killed_training_resumes_to_identical_outputs(project):
    project.edit_file("params.yaml", "epochs: 2", "epochs: 6")
    project.edit_file("params.yaml", "model: lenet5", "model: mlp")
    project.edit_file("params.yaml", "batch_size: 64", "batch_size: 16")
    state_directory = project.root / ".cnnlab"
    process = project.start("dvc repro train", CNNLAB_CORES="2")
    assert any("epoch 2/6" in line for line in process.stdout)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert list(state_directory.glob("resume/*/*.checkpoint"))

    assert "Resuming" in project.run("dvc repro train", CNNLAB_CORES="2")
    resumed_outputs = read_directory_bytes(project.root / "artifacts/train")
    assert not list(state_directory.glob("resume/*/*"))
    client = project.get_mlflow_client()
    parents, children = project.list_runs(client=client)
    assert [run.info.status for run in parents + children] == ["FINISHED"] * 3
    for run in children:
        curve = client.get_metric_history(run.info.run_id, "running_loss")
        assert [point.step for point in curve] == list(range(1, 7))

    assert "Resuming" not in project.run("dvc repro -f -s train")
    assert read_directory_bytes(project.root / "artifacts/train") == resumed_outputs


def test_experiment_with_a_target_succeeds_in_a_clone_with_no_cache(first_run, tmp_path):
    first_run.run(f"git clone -q . {tmp_path}/clone")
    (clone := Project(tmp_path / "clone")).configure_git_user()
    clone.run("dvc exp run -n targeted download")
    assert "targeted" in clone.run("dvc exp list")
