"""Serve MLflow's UI on this project's tracking store."""

import os
import sys

from cnnlab.core.study import list_studies, load_experiment, load_study
from cnnlab.tracking.committed import publish_committed_result
from cnnlab.tracking.mlflow_internals import RUNS_PAGE_PATH
from cnnlab.tracking.publish import publish_experiment
from cnnlab.tracking.runs import WORKBENCH_EXPERIMENT, terminate_orphaned_runs
from cnnlab.tracking.store import connect_experiment, get_tracking_uri, warn_on_tracking_error


def publish_all_experiments() -> str:
    """Returns the URL path of the workbench's runs, or an empty string if there is none."""
    experiments = [load_experiment()]
    for study_name in list_studies():
        experiments += load_study(study_name).experiments.values()
    with warn_on_tracking_error():
        client = connect_experiment(WORKBENCH_EXPERIMENT)
        terminate_orphaned_runs(client.mlflow)
        for experiment in experiments:
            publish_experiment(experiment)
            publish_committed_result(experiment)
        if not client.is_experiment_deleted():
            return RUNS_PAGE_PATH.format(experiment_id=client.experiment_id)
    return ""


def serve_ui(port: int) -> None:
    """Replace this process with the server."""
    # The job runners take half a minute and gigabytes of memory, and tracking does not use them.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    os.environ.setdefault("MLFLOW_ENABLE_AI_GATEWAY", "false")
    os.environ["MLFLOW_BACKEND_STORE_URI"] = get_tracking_uri()
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(
        sys.executable,
        [sys.executable, "-m", "mlflow", "ui", *options, "--uvicorn-opts", "--log-level warning"],
    )
