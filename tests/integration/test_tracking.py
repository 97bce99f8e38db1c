"""Logging to the real MLflow: its local store, its UI and a team's server."""

import math
import os
import shutil
import signal
import socket
import threading
import urllib.request
from contextlib import chdir, closing, contextmanager
from unittest.mock import Mock

import boto3
from mlflow import MlflowClient

from cnnlab.core.files import write_json
from cnnlab.core.study import load_experiment
from cnnlab.tracking import store
from cnnlab.tracking.publish import publish_experiment
from cnnlab.tracking.ui import publish_all_experiments
from support.projects import (
    Project,
    find_free_port,
    list_stages_run,
    read_directory_bytes,
    wait_until,
)


@contextmanager
def start_server(project, command):
    """Yield the server's URL once it accepts connections."""
    port = find_free_port()
    process = project.start(f"{command} --port {port}")
    log_reader = threading.Thread(target=process.stdout.read)

    def is_listening():
        assert process.poll() is None, process.stdout.read()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening)
        log_reader.start()  # a full pipe would block the server
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        if log_reader.ident:
            log_reader.join()
        process.communicate()


def test_unreachable_server_only_warns_and_ui_logs_the_result_later(project):
    project.edit_file("params.yaml", "batch_size: 64", "batch_size: 256")
    unreachable_uri = f"http://me:secret@127.0.0.1:{find_free_port()}"
    output = project.run("dvc repro", MLFLOW_TRACKING_URI=unreachable_uri)
    assert output.count("not logged to MLflow") == 2 and "secret" not in output
    assert "train.batch_size: 64 -> 256" in output

    with start_server(project, "cnnlab ui") as url:
        with closing(urllib.request.urlopen(url)) as response:
            assert b"MLflow" in response.read()
        parents, children = project.list_runs(client=MlflowClient(url))
    assert len(children) == 2
    accuracy = project.read_json("metrics/evaluate.json")["accuracy"]["mean"]
    assert [run.data.metrics["accuracy"] for run in parents] == [accuracy]


def test_clone_logs_its_committed_result_once_without_training(first_run, working_directory):
    first_run.run(f"git clone -q . {working_directory}")
    publish_all_experiments()
    publish_all_experiments()
    clone = Project(working_directory)
    [run], _ = clone.list_runs()
    assert run.info.run_name.endswith("(committed)") and run.data.params["train.epochs"] == "2"
    assert (
        run.data.metrics["accuracy"] == clone.read_json("metrics/evaluate.json")["accuracy"]["mean"]
    )
    curve = clone.get_mlflow_client().get_metric_history(run.info.run_id, "validation_accuracy")
    assert [point.step for point in curve] == [1, 2]


def test_artifact_uris_are_relocated_once_after_a_move(project, tmp_path, monkeypatch):
    relocate = Mock(wraps=store.relocate_artifact_uris)
    monkeypatch.setattr(store, "relocate_artifact_uris", relocate)
    project.run("python -m stages.compare")  # in a subprocess, since MLflow caches artifact URIs
    moved = Project(project.root.rename(tmp_path / "moved проект"))
    # A baseline with another test set: the artifacts are logged again, without a difference.
    write_json(moved.root / "metrics/compare.json", {"difference": "none: another test set"})
    with chdir(moved.root):
        publish_experiment(load_experiment())
        client = store.connect_experiment("workbench").mlflow
    relocate.assert_called_once()
    [parent], children = moved.list_runs(client=client)
    assert [len(client.list_artifacts(run.info.run_id)) for run in children] == [1, 1]
    assert math.isnan(parent.data.metrics["difference"])
    assert not project.root.exists()


def test_team_shares_runs_and_outputs_through_mlflow_and_s3(project, tmp_path, monkeypatch):
    for name in "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "DEFAULT_REGION":
        monkeypatch.setenv(f"AWS_{name}", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    mlflow_command = (
        f"mlflow server --workers 1 --backend-store-uri sqlite:///{tmp_path}/team.db "
        f"--artifacts-destination {tmp_path}/server-artifacts"
    )
    with (
        start_server(project, "moto_server -H 127.0.0.1") as s3_url,
        start_server(project, mlflow_command) as tracking_uri,
    ):
        boto3.client("s3", endpoint_url=s3_url).create_bucket(Bucket="team")
        project.run("dvc remote add -d team s3://team/cnnlab")
        project.run(f"dvc remote modify team endpointurl {s3_url}")
        project.commit_all()
        project.run("dvc push dvc.yaml")
        project.run(f"git clone -q . {tmp_path}/clone")
        clone = Project(tmp_path / "clone")
        clone.run("dvc pull dvc.yaml")
        pulled_files = read_directory_bytes(clone.root / "artifacts/train")
        assert pulled_files == read_directory_bytes(project.root / "artifacts/train")

        output = clone.run("dvc repro", MLFLOW_TRACKING_URI=tracking_uri)
        assert list_stages_run(output) == ["compare"] and "Warning" not in output
        shutil.rmtree(clone.root)
        client = MlflowClient(tracking_uri)
        [parent], children = project.list_runs(client=client)
        assert len(children) == 2 and "accuracy" in parent.data.metrics
        assert len(list(tmp_path.glob("server-artifacts/**/model.safetensors"))) == 3
        assert client.get_metric_history(parent.info.run_id, "validation_accuracy")
