"""An experiment's MLflow runs: one parent run, with a child run for each seed."""

import os
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.git import run_git
from cnnlab.core.timings import read_timings
from cnnlab.preprocess.dataset import Dataset
from cnnlab.tracking.client import KEY_TAG, PARENT_TAG, ExperimentClient, format_param, is_deleted
from cnnlab.tracking.run_markers import find_orphaned_runs, lock_run_marker
from cnnlab.tracking.store import connect_experiment
from cnnlab.train.record import average_histories, get_seed_records

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

RESULT_TAG = "cnnlab.result"
SEED_TAG = "cnnlab.seed"  # unlike the parameter, it is set by the request that creates the run
WORKBENCH_EXPERIMENT = "workbench"


def flatten_estimates(estimates: dict[str, Any]) -> dict[str, float]:
    """An estimate becomes the metrics NAME, NAME_low and NAME_high. Other values are skipped."""
    return {
        name if statistic == "mean" else f"{name}_{statistic}": value
        for name, estimate in estimates.items()
        if isinstance(estimate, dict)
        for statistic, value in estimate.items()
    }


def format_run_name(experiment: Experiment) -> str:
    """STUDY/EXPERIMENT, or in the workbench such as `lenet5 on mnist5k, batchnorm=true`."""
    config = experiment.config
    changes = [
        f"{key.partition('.')[2]}={format_param(value):.24}"
        for key, value in config.get_changes_from(Config()).items()
        if key not in ("train.model", "data.name")
    ]
    return experiment.name or ", ".join([f"{config.train.model} on {config.data.name}", *changes])


def get_git_commit() -> str:
    """The commit that a DVC experiment is based on, or HEAD. Empty if there is none."""
    try:
        return os.environ.get("DVC_EXP_BASELINE_REV") or run_git(Path(), "rev-parse", "HEAD")
    except UserError:
        return ""


def get_training_key(result_id: str) -> str:
    """The key under which train logged the result, if it was trained on this machine."""
    return read_timings(result_id).get("resume_key", result_id)


def terminate_orphaned_runs(mlflow: MlflowClient) -> None:
    for key, experiment_id in find_orphaned_runs():
        client = ExperimentClient(mlflow, experiment_id)
        for parent in client.find_runs(KEY_TAG, key):
            for run in [*client.find_runs(PARENT_TAG, parent.info.run_id), parent]:
                if run.info.status == "RUNNING":
                    client.terminate_run(run.info.run_id, "KILLED")


class ExperimentRuns:
    """Unfinished runs with the same `key` are reopened, so resumed training is logged once.

    `is_committed` marks a result that is read from metrics/ alone, without a dataset on disk.
    """

    def __init__(self, experiment: Experiment, key: str, is_committed: bool = False) -> None:
        self.experiment, self.key, self.is_committed = experiment, key, is_committed
        self.name = format_run_name(experiment) + (" (committed)" if is_committed else "")
        self.client = connect_experiment(experiment.study or WORKBENCH_EXPERIMENT)
        terminate_orphaned_runs(self.client.mlflow)
        self._run_ids_by_seed: dict[int, str] = {}

    def lock_marker(self) -> AbstractContextManager[None]:
        """Open runs only in this context, so they are terminated later if the process is killed."""
        return lock_run_marker(self.key, self.client.experiment_id)

    def find_finished_runs(self, tag: str, value: str) -> list[Run]:
        return self.client.find_runs(tag, value, "status = 'FINISHED'")

    def is_result_logged(self, result_id: str) -> bool:
        """Also true if the user deleted its run, before or after that run finished."""
        if self.find_finished_runs(RESULT_TAG, result_id):
            return True
        training_runs = self.client.find_runs(KEY_TAG, get_training_key(result_id))
        return bool(training_runs) and is_deleted(training_runs[0].info)

    @cached_property
    def parent_run_id(self) -> str:
        """The run is opened on first access. Training after a deletion gets a new run."""
        unfinished_runs = self.client.find_runs(KEY_TAG, self.key, "status != 'FINISHED'")
        existing_runs = [run for run in unfinished_runs if not is_deleted(run.info)]
        return self._open_run(existing_runs, self.name, {KEY_TAG: self.key})

    def open_seed_run(self, seed: int) -> str:
        if seed not in self._run_ids_by_seed:
            parent_id, name = self.parent_run_id, f"seed {seed} of {self.name}"
            has_seed = f"tags.`{SEED_TAG}` = '{seed}'"
            existing_runs = self.client.find_runs(PARENT_TAG, parent_id, has_seed)
            tags = {PARENT_TAG: parent_id, SEED_TAG: str(seed)}
            self._run_ids_by_seed[seed] = self._open_run(existing_runs, name, tags, seed=seed)
        return self._run_ids_by_seed[seed]

    def finish_runs(self, result_id: str) -> None:
        """Log the missing epochs, the weights and the mean curves from train's output files."""
        records = get_seed_records(self.experiment)
        for seed, record in records.items():
            run_id = self.open_seed_run(seed)
            self.client.log_new_epochs(run_id, record.read_history())
            self.client.mlflow.log_artifact(run_id, str(record.model_file))
        self.client.log_new_epochs(self.parent_run_id, average_histories(list(records.values())))
        self.client.set_tag(self.parent_run_id, RESULT_TAG, result_id)
        self.terminate_runs("FINISHED")

    def terminate_runs(self, status: str) -> None:
        for run_id in [*self._run_ids_by_seed.values(), self.parent_run_id]:
            self.client.terminate_run(run_id, status)

    def _open_run(
        self, existing_runs: list[Run], name: str, tags: dict[str, str], **extra_params: object
    ) -> str:
        if existing_runs:
            run_id = existing_runs[0].info.run_id
            self.client.reopen_run(run_id)
        else:
            run_id = self.client.create_run(name, self._provenance_tags | tags)
        self.client.log_params(run_id, self.experiment.config.to_flat_dict() | extra_params)
        return run_id

    @cached_property
    def _provenance_tags(self) -> dict[str, str]:
        dataset = Dataset(self.experiment.get_output_directory("preprocess"))
        tags = {
            "data.hash": "" if self.is_committed else dataset.metadata.digest,
            "mlflow.source.git.commit": get_git_commit(),
            "dvc.experiment": os.environ.get("DVC_EXP_NAME", ""),
        }
        return {tag: value for tag, value in tags.items() if value}
