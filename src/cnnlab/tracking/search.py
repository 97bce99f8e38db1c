"""A search's MLflow runs: one parent run, with a child run for each finished trial."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from optuna.trial import FrozenTrial, TrialState

from cnnlab.core.config import Config
from cnnlab.tracking.client import KEY_TAG, PARENT_TAG, ExperimentClient
from cnnlab.tracking.store import CircuitBreaker, connect_experiment, warn_on_tracking_error


class SearchRuns:
    """No run stays RUNNING between calls, so it needs no marker.

    A trial stays pending until the store has it, so an outage only delays it.
    """

    def __init__(self, search_key: str, base_config: Config) -> None:
        self.search_key, self.base_config = search_key, base_config
        self._pending_trials: list[FrozenTrial] = []
        self._breaker = CircuitBreaker()

    def log_trials(self, trials: Iterable[FrozenTrial]) -> None:
        """Trials that are already logged are skipped."""
        self._pending_trials += trials
        self._breaker.call_function(self._log_pending_trials)

    def log_results(self, best_trial: FrozenTrial, results_directory: Path) -> None:
        with warn_on_tracking_error():
            self._log_pending_trials()
            metrics = {"best_validation_accuracy": best_trial.values[0]}
            self._client.log_metrics(self._parent_run_id, metrics)
            self._client.mlflow.log_artifacts(self._parent_run_id, str(results_directory))

    @cached_property
    def _client(self) -> ExperimentClient:
        return connect_experiment("tune")

    @cached_property
    def _parent_run_id(self) -> str:
        name = f"search from {self.base_config.train.model} on {self.base_config.data.name}"
        run_id, _ = self._get_or_create_run(self.search_key, name, {})
        self._client.terminate_run(run_id, "FINISHED")
        return run_id

    def _get_or_create_run(self, key: str, name: str, tags: dict[str, str]) -> tuple[str, bool]:
        """Returns the run's id, and whether the run is terminated."""
        if runs := self._client.find_runs(KEY_TAG, key):
            return runs[0].info.run_id, runs[0].info.status != "RUNNING"
        return self._client.create_run(name, tags | {KEY_TAG: key}), False

    def _log_pending_trials(self) -> None:
        while self._pending_trials:
            self._log_trial(self._pending_trials[0])
            del self._pending_trials[0]

    def _log_trial(self, trial: FrozenTrial) -> None:
        attributes = trial.user_attrs
        run_id, is_terminated = self._get_or_create_run(
            f"{self.search_key}-{trial.number}",
            f"trial {trial.number}",
            {PARENT_TAG: self._parent_run_id, "mlflow.note.content": attributes.get("problem", "")},
        )
        if not is_terminated:
            self._client.log_params(run_id, self.base_config.to_flat_dict() | attributes["changes"])
            self._client.log_new_epochs(run_id, attributes.get("history", []))
            self._client.terminate_run(run_id, get_run_status(trial))


def get_run_status(trial: FrozenTrial) -> str:
    if "problem" in trial.user_attrs:
        return "FAILED"
    return {TrialState.COMPLETE: "FINISHED", TrialState.PRUNED: "KILLED"}[trial.state]
