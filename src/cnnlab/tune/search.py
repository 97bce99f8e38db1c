"""Run a search's trials. Only this process accesses Optuna's database.

A trial's user attributes:
- `changes`: the sampled settings, by dotted key.
- `point_id`: the digest of its effective settings, which no other trial may have.
- `history`: the metrics of each epoch.
- `problem`: the error message, if it failed.
- `first_attempt`: if it retries an interrupted trial, that trial's number.
- `interruptions`: the last epoch of each interrupted attempt.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock
from urllib.parse import quote

import optuna
from optuna.trial import FrozenTrial, TrialState

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.train.executors.local import EpochIterator
from cnnlab.train.record import EpochMetrics
from cnnlab.tune.jobs import JobFactory
from cnnlab.tune.sampler import UniqueSampler, is_exhausted
from cnnlab.tune.space import SearchSpace

PRUNER_STARTUP_TRIALS = 4  # never pruned
# In the same epoch. Otherwise a trial that runs out of memory would kill every restart.
MAX_INTERRUPTIONS = 3


def open_study(search_directory: Path, space: SearchSpace) -> optuna.Study:
    """Create or load the study, and enqueue its interrupted trials again."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search_directory.mkdir(parents=True, exist_ok=True)
    warmup_epochs = space.base_config.train.epochs // 4  # early scores predict the final one poorly
    median_pruner = optuna.pruners.MedianPruner(
        n_startup_trials=PRUNER_STARTUP_TRIALS, n_warmup_steps=warmup_epochs
    )
    study = optuna.create_study(
        storage=f"sqlite:///{quote((search_directory / 'study.db').as_posix(), safe='/: ')}",
        pruner=median_pruner if space.file.prune else optuna.pruners.NopPruner(),
        study_name="search",
        direction="maximize",
        load_if_exists=True,
    )
    requeue_interrupted_trials(study)
    seed = len(study.trials)  # so a resumed search does not draw its tried points again
    study.sampler = UniqueSampler(space, seed)
    return study


def requeue_interrupted_trials(study: optuna.Study) -> None:
    """A retry resumes from the checkpoint in the directory of its first attempt."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        attributes = {
            "first_attempt": get_first_attempt(trial),
            "interruptions": [*trial.user_attrs.get("interruptions", []), trial.last_step or 0],
        }
        # FAIL comes first: if the process is killed between the two, no point is enqueued twice.
        study.tell(trial.number, state=TrialState.FAIL)
        if "point_id" in trial.user_attrs:  # otherwise it was interrupted while it was sampled
            study.enqueue_trial(trial.params, attributes)


def get_first_attempt(trial: optuna.Trial | FrozenTrial) -> int:
    return trial.user_attrs.get("first_attempt", trial.number)


def list_finished_trials(study: optuna.Study) -> list[FrozenTrial]:
    """Without the interrupted attempts, whose state is FAIL."""
    return study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))


@dataclass(frozen=True)
class TrialRunner:
    study: optuna.Study
    space: SearchSpace
    job_factory: JobFactory
    search_directory: Path
    lock: Lock = field(default_factory=Lock)
    exhausted_event: Event = field(default_factory=Event)

    def run_trial(self, executor: EpochIterator) -> Iterator[FrozenTrial]:
        """A work unit for `run_concurrently`. Yields one finished trial, if a point is untried."""
        with self.lock:
            if self.exhausted_event.is_set() or is_exhausted(self.study, self.space):
                self.exhausted_event.set()
                return
            trial = self.study.ask({**self.space.distributions})
            changes = self.space.decode_params(trial.params)
            trial.set_user_attr("changes", changes)
            trial.set_user_attr("point_id", self.space.compute_point_id(trial.params))
        trial_directory = self.search_directory / str(get_first_attempt(trial))
        try:
            check_interruptions(trial.user_attrs.get("interruptions", []))
            with self.lock:
                job = self.job_factory.create_job(self.space.build_config(changes))
            seed = min(job.train_config.seeds)
            with closing(executor(job, seed, trial_directory / "model")) as epochs:
                score = score_trial(trial, job.train_config, (epoch.metrics for epoch in epochs))
        except UserError as error:  # usually divergence
            trial.set_user_attr("problem", str(error))
            score = None  # the sampler learns to avoid PRUNED trials, but ignores FAIL ones
        state = TrialState.PRUNED if score is None else TrialState.COMPLETE
        yield self.study.tell(trial, score, state)
        shutil.rmtree(trial_directory, ignore_errors=True)


def check_interruptions(last_epochs: list[int]) -> None:
    """Raise if the latest MAX_INTERRUPTIONS attempts made no progress."""
    if last_epochs and len(last_epochs) - last_epochs.index(max(last_epochs)) >= MAX_INTERRUPTIONS:
        raise UserError(
            f"Killed {MAX_INTERRUPTIONS} times in one epoch, possibly for lack of memory."
        )


def score_trial(
    trial: optuna.Trial, train_config: Train, epochs: Iterator[EpochMetrics]
) -> float | None:
    """The validation accuracy of the saved epoch, or None if the trial is pruned."""
    history, is_pruned = [], False
    for metrics in epochs:
        if "validation_accuracy" not in metrics:
            raise UserError(
                "The validation split is too small for an episode. Raise preprocess.validation."
            )
        history.append(metrics)
        trial.report(metrics["validation_accuracy"], int(metrics["epoch"]))
        if is_pruned := metrics["epoch"] < train_config.epochs and trial.should_prune():
            break
    trial.set_user_attr("history", history)
    if is_pruned:
        return None
    accuracies = [metrics["validation_accuracy"] for metrics in history]
    return max(accuracies) if train_config.patience else accuracies[-1]
