from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier
from unittest.mock import Mock

import optuna
import pytest
from optuna.trial import TrialState

from cnnlab.core.config import Config, Train
from cnnlab.train.record import EpochResult
from cnnlab.tune.sampler import UniqueSampler, is_exhausted
from cnnlab.tune.search import (
    TrialRunner,
    list_finished_trials,
    open_study,
    requeue_interrupted_trials,
)
from cnnlab.tune.space import SearchSpace


def create_runner(directory, train_config, entries="train.lr: [0.01]"):
    (path := directory / "tune.yaml").write_text(f"space: {{{entries}}}")
    job_factory = Mock(**{"create_job.return_value.train_config": train_config})
    space = SearchSpace(path, Config())
    study = optuna.create_study(direction="maximize", sampler=UniqueSampler(space, 0))
    return TrialRunner(study, space, job_factory, directory)


def create_executor(*accuracies):
    def iterate_epochs(job, seed, directory):
        for epoch, accuracy in enumerate(accuracies, 1):
            yield EpochResult({"epoch": epoch, "validation_accuracy": accuracy}, 0)

    return Mock(side_effect=iterate_epochs)


def create_interrupted_executor(last_epoch):
    def iterate_epochs(job, seed, directory):
        yield from create_executor(*[0.5] * last_epoch)(job, seed, directory)
        raise KeyboardInterrupt

    return iterate_epochs


def interrupt_attempts(runner, last_epochs):
    for epoch in last_epochs:
        with pytest.raises(KeyboardInterrupt):
            next(runner.run_trial(create_interrupted_executor(epoch)))
        requeue_interrupted_trials(runner.study)


def test_trial_fails_after_three_interruptions_in_one_epoch(tmp_path):
    runner, executor = create_runner(tmp_path, Train(epochs=1)), create_executor(0.5)
    interrupt_attempts(runner, [0, 0, 0])
    [trial] = runner.run_trial(executor)
    assert "lack of memory" in trial.user_attrs["problem"]
    executor.assert_not_called()


def test_trial_that_makes_progress_resumes_in_its_first_directory(tmp_path):
    runner, executor = create_runner(tmp_path, Train(epochs=2)), create_executor(0.5, 0.6)
    interrupt_attempts(runner, [0, 0, 1])
    [trial] = runner.run_trial(executor)
    assert (trial.number, trial.state) == (3, TrialState.COMPLETE)
    assert executor.call_args.args[2] == tmp_path / "0/model"


@pytest.mark.parametrize(("patience", "expected_score"), [(0, 0.6), (1, 0.7)])
def test_trial_gets_the_score_of_the_saved_epoch(tmp_path, patience, expected_score):
    runner = create_runner(tmp_path, Train(epochs=3, patience=patience))
    [trial] = runner.run_trial(create_executor(0.5, 0.7, 0.6))
    assert trial.value == expected_score


def run_trials(runner, count):
    """The changes of each trial that ran."""
    trials = [trial for _ in range(count) for trial in runner.run_trial(create_executor(0.5))]
    return [trial.user_attrs["changes"] for trial in trials]


@pytest.mark.parametrize(
    ("entries", "point_count"),
    [
        ("train.lr: [0.1, 0.01, 0.001, 0.0001]", 4),
        ("train.epochs: {low: 1, high: 7}, train.pooling: [max, average], train.lr: [1]", 14),
        ("train.batch_size: {low: 1, high: 20, log: true}", 20),
        ("train.optimizer: [adam, Adam, sgd], train.lr: [1, 1.0]", 2),
        ("augment.policy: [none, [], flip, [HorizontalFlip]]", 2),
        ("train.schedule: [constant, cosine_restarts], train.period: {low: 1, high: 3}", 4),
        # With adam, a momentum is a conflict. That point is a failed trial.
        ("train.optimizer: [adam, sgd], train.momentum: [0, 0.9], train.betas.0: [0.5, 0.9]", 6),
    ],
)
def test_each_point_runs_once(tmp_path, entries, point_count):
    runner = create_runner(tmp_path, Train(epochs=1), entries)
    changes = run_trials(runner, point_count - 1)
    assert not is_exhausted(runner.study, runner.space)
    changes += run_trials(runner, 3)
    assert is_exhausted(runner.study, runner.space)
    assert len(changes) == len({*map(str, changes)}) == len(runner.study.trials) == point_count


def test_recipe_that_ignores_a_float_range_runs_once(tmp_path):
    entries = "train.schedule: [constant, exponential], train.decay: {low: 0.1, high: 0.9}"
    changes = run_trials(create_runner(tmp_path, Train(epochs=1), entries), 12)
    decays = {item["train.decay"] for item in changes if item["train.schedule"] == "exponential"}
    assert len(changes) == 12 and len(decays) == 11


def test_concurrent_trials_have_distinct_points(tmp_path):
    runner = create_runner(tmp_path, Train(epochs=1), "train.batch_size: {low: 1, high: 6}")
    barrier = Barrier(6, timeout=30)

    def iterate_epochs(job, seed, directory):
        barrier.wait()
        yield from create_executor(0.5)(job, seed, directory)

    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda _: [*runner.run_trial(iterate_epochs)], range(8))
    sizes = [trial.params["train.batch_size"] for trials in results for trial in trials]
    assert sorted(sizes) == [1, 2, 3, 4, 5, 6]


def test_resumed_search_runs_each_point_once(tmp_path):
    runner = create_runner(tmp_path, Train(epochs=1), "train.batch_size: {low: 1, high: 4}")
    for _ in range(4):
        runner = replace(runner, study=open_study(tmp_path, runner.space))
        run_trials(runner, 1)
        if not is_exhausted(runner.study, runner.space):
            with pytest.raises(KeyboardInterrupt):
                next(runner.run_trial(create_interrupted_executor(0)))
            runner.study.ask()  # killed before it was sampled
    assert run_trials(runner, 1) == []
    sizes = [trial.params["train.batch_size"] for trial in list_finished_trials(runner.study)]
    assert sorted(sizes) == [1, 2, 3, 4]
