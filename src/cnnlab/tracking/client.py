"""Find, create and log the runs of one MLflow experiment.

A run that the user deleted stays deleted: searches return it, so that it is not created again, and
writes to it are ignored.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Any

from cnnlab.train.record import EpochMetrics

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run, RunInfo

KEY_TAG = "cnnlab.key"  # identifies a run across restarts
PARENT_TAG = "mlflow.parentRunId"

MAX_NAME_LENGTH = 250  # of a database column, which MLflow does not validate
MAX_VALUE_LENGTH = 6000  # of a parameter; a tag's limit is higher
# MLflow splits a batch at 1,000 metrics, so a failure could otherwise log a part of an epoch.
EPOCHS_PER_REQUEST = 50


def format_param(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def truncate_text(text: str, max_length: int = MAX_VALUE_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."


def iterate_search_results(search: Callable[..., Any]) -> Iterator[Any]:
    """The results on all pages of an MlflowClient search, including the deleted ones."""
    from mlflow.entities import ViewType

    page = search(ViewType.ALL, page_token=None)
    yield from page
    while page.token:
        page = search(ViewType.ALL, page_token=page.token)
        yield from page


def is_deleted(entity: RunInfo | Experiment) -> bool:
    return entity.lifecycle_stage == "deleted"


@dataclass(frozen=True)
class ExperimentClient:
    mlflow: MlflowClient
    experiment_id: str
    _last_epoch_by_run_id: dict[str, int] = field(default_factory=dict, init=False)

    def find_runs(self, tag: str, value: str, *conditions: str) -> list[Run]:
        """Newest first. `conditions` are further clauses in MLflow's filter syntax."""
        return self._search_runs(" and ".join([f"tags.`{tag}` = '{value}'", *conditions]))

    def is_experiment_deleted(self) -> bool:
        return is_deleted(self.mlflow.get_experiment(self.experiment_id))

    def create_run(self, name: str, tags: dict[str, str]) -> str:
        if self.is_experiment_deleted():
            self._restore_empty_experiment()
        tags = {tag: truncate_text(value) for tag, value in tags.items()}
        name = truncate_text(name, MAX_NAME_LENGTH)
        return self.mlflow.create_run(self.experiment_id, tags=tags, run_name=name).info.run_id

    def reopen_run(self, run_id: str) -> None:
        with self._suppress_if_deleted(run_id):
            self.mlflow.update_run(run_id, "RUNNING")

    def terminate_run(self, run_id: str, status: str) -> None:
        with self._suppress_if_deleted(run_id):
            self.mlflow.set_terminated(run_id, status)

    def set_tag(self, run_id: str, tag: str, value: str) -> None:
        with self._suppress_if_deleted(run_id):
            self.mlflow.set_tag(run_id, tag, truncate_text(value))

    def log_params(self, run_id: str, settings: Mapping[str, object]) -> None:
        from mlflow.entities import Param

        params = [Param(key, truncate_text(format_param(value))) for key, value in settings.items()]
        with self._suppress_if_deleted(run_id):
            self.mlflow.log_batch(run_id, params=params)

    def log_metrics(self, run_id: str, values: Mapping[str, float]) -> None:
        self._log_points(run_id, [(name, value, 0) for name, value in values.items()])

    def log_new_epochs(self, run_id: str, history: Iterable[EpochMetrics]) -> None:
        """Log the epochs that the run lacks. The epoch is the step of the other metrics."""
        # A failed request may have been applied, so the cached epoch is kept only after a success.
        last_epoch = self._last_epoch_by_run_id.pop(run_id, 0) or self._fetch_last_epoch(run_id)
        new_epochs = [metrics for metrics in history if metrics["epoch"] > last_epoch]
        for epochs in batched(new_epochs, EPOCHS_PER_REQUEST, strict=False):
            points = [
                (name, value, int(metrics["epoch"]))
                for metrics in epochs
                for name, value in metrics.items()
                if name != "epoch"
            ]
            self._log_points(run_id, points)
            last_epoch = int(epochs[-1]["epoch"])
        self._last_epoch_by_run_id[run_id] = last_epoch

    def _fetch_last_epoch(self, run_id: str) -> int:
        points = self.mlflow.get_metric_history(run_id, "running_loss")
        return max((point.step for point in points), default=0)

    def _log_points(self, run_id: str, points: list[tuple[str, float, int]]) -> None:
        from mlflow.entities import Metric

        timestamp_ms = int(time.time() * 1000)
        metrics = [Metric(name, value, timestamp_ms, step) for name, value, step in points]
        with self._suppress_if_deleted(run_id):
            self.mlflow.log_batch(run_id, metrics)

    def _search_runs(self, filter_string: str) -> list[Run]:
        search = partial(self.mlflow.search_runs, [self.experiment_id], filter_string)
        return list(iterate_search_results(search))

    def _restore_empty_experiment(self) -> None:
        """MLflow restores an experiment with all its runs, and its name cannot be reused."""
        deleted_runs = self._search_runs("")
        self.mlflow.restore_experiment(self.experiment_id)
        for run in deleted_runs:
            self.mlflow.delete_run(run.info.run_id)

    @contextmanager
    def _suppress_if_deleted(self, run_id: str) -> Iterator[None]:
        from mlflow.exceptions import MlflowException

        try:
            yield
        except MlflowException as error:
            is_rejected = error.error_code == "INVALID_PARAMETER_VALUE"
            if not (is_rejected and is_deleted(self.mlflow.get_run(run_id).info)):
                raise
