"""Log to MLflow during training."""

from collections import defaultdict
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Self

from cnnlab.core.experiment import Experiment
from cnnlab.tracking.runs import ExperimentRuns
from cnnlab.tracking.store import CircuitBreaker, warn_on_tracking_error
from cnnlab.train.record import EpochMetrics
from cnnlab.train.tracker import Tracker


class LiveRuns(Tracker):
    """An epoch stays pending until the store has it, so an outage only delays it."""

    def __init__(self, experiment: Experiment, resume_key: str) -> None:
        self.experiment, self.resume_key = experiment, resume_key
        self._pending_epochs: dict[int, list[EpochMetrics]] = defaultdict(list)  # by seed
        self._breaker, self._exit_stack = CircuitBreaker(), ExitStack()
        self._has_started = False

    def connect(self) -> None:
        self._breaker.call_function(lambda: self._runs)
        self._has_started = True

    def log_epoch(self, seed: int, metrics: EpochMetrics) -> None:
        self._pending_epochs[seed].append(metrics)
        self._breaker.call_function(self._log_pending_epochs)

    def finish_run(self, result_id: str) -> None:
        with warn_on_tracking_error():
            self._runs.finish_runs(result_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._exit_stack:
            if error_type and self._has_started:
                status = "KILLED" if error_type is KeyboardInterrupt else "FAILED"
                self._breaker.call_function(partial(self._abort_runs, status))

    @cached_property
    def _runs(self) -> ExperimentRuns:
        runs = ExperimentRuns(self.experiment, self.resume_key)
        self._exit_stack.enter_context(runs.lock_marker())
        return runs

    def _log_pending_epochs(self) -> None:
        for seed, epochs in list(self._pending_epochs.items()):
            self._runs.client.log_new_epochs(self._runs.open_seed_run(seed), epochs)
            del self._pending_epochs[seed]

    def _abort_runs(self, status: str) -> None:
        self._log_pending_epochs()
        self._runs.terminate_runs(status)
