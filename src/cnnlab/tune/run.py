"""`cnnlab tune`: search around the workbench's experiment."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from optuna.trial import TrialState

from cnnlab.augment.named_policies import POLICIES_FILE
from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_file_digest
from cnnlab.core.paths import ARTIFACTS_DIRECTORY, get_state_directory
from cnnlab.core.registry import CUSTOM_PREFIX
from cnnlab.core.schema import read_yaml
from cnnlab.core.study import load_experiment
from cnnlab.tracking.search import SearchRuns
from cnnlab.train.executors.dispatch import run_concurrently
from cnnlab.train.job import Job
from cnnlab.train.resume import compute_resume_key
from cnnlab.tune.jobs import JobFactory
from cnnlab.tune.overrides import format_dvc_command, list_manual_edits
from cnnlab.tune.results import format_trial, write_results
from cnnlab.tune.sampler import is_exhausted
from cnnlab.tune.search import TrialRunner, list_finished_trials, open_study
from cnnlab.tune.space import SearchSpace

RESULTS_DIRECTORY = ARTIFACTS_DIRECTORY / "tune"


def tune_workbench(
    space_path: Path, trial_count: int | None, log: Callable[[str], None]
) -> list[tuple[str, str]]:
    """Run or resume a search. Returns labeled lines for the terminal.

    `trial_count` overrides the `trials` of the file at `space_path`.
    """
    base_config = load_experiment().config
    space = SearchSpace(space_path, base_config)
    if base_config.preprocess.folds > 1:
        raise UserError(
            "With cross-validation every image is a test image, so a search would leak test data. "
            "Set preprocess.folds to 1."
        )
    trial_count = trial_count or space.file.trials
    tune_directory = get_state_directory() / "tune"
    with open_job_factory(tune_directory / "data", log) as job_factory:
        base_job = job_factory.create_job(base_config)
        search_key = compute_search_key(base_job, space)
        search_directory = tune_directory / search_key[:16]
        study, runs = open_study(search_directory, space), SearchRuns(search_key, base_config)
        finished_count = len(list_finished_trials(study))
        log(f"{finished_count} of {trial_count} trials are done.")
        runner = TrialRunner(study, space, job_factory, search_directory)
        units = [runner.run_trial] * (trial_count - finished_count)
        with run_concurrently(base_job, units) as trials:
            for trial in trials:
                log(format_trial(trial))
                runs.log_trials([trial])
        finished_trials = list_finished_trials(study)
        if is_exhausted(study, space):
            log(f"The search space is exhausted: all {len(finished_trials)} points are done.")
        runs.log_trials(finished_trials)  # an earlier process may not have logged its trials
        if not study.get_trials(states=[TrialState.COMPLETE]):
            raise UserError(
                f"No trial finished. Fix {space_path.name}: {format_trial(finished_trials[0])}"
            )
        write_results(RESULTS_DIRECTORY, study)
        runs.log_results(study.best_trial, RESULTS_DIRECTORY)
    return format_summary(study, space)


@contextmanager
def open_job_factory(data_directory: Path, log: Callable[[str], None]) -> Iterator[JobFactory]:
    """Lock and empty `data_directory`. The lock allows one search at a time in a project."""
    data_directory.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(data_directory.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise UserError("Another search is running in this project. Wait for it to end.") from None
    with lock:
        shutil.rmtree(data_directory, ignore_errors=True)
        job_factory = JobFactory(data_directory, log)
        try:
            yield job_factory
        finally:
            job_factory.remove_images()


def compute_search_key(base_job: Job, space: SearchSpace) -> str:
    """A search is resumed by this key. It omits the trial count, so a search can be extended."""
    # A trial may select any named policy or custom model.
    selectable_files = [POLICIES_FILE, *sorted(Path(CUSTOM_PREFIX).glob("*.py"))]
    settings = [
        space.base_config.to_flat_dict(),
        space.file.model_dump(exclude={"trials"}),
        [compute_file_digest(file) for file in selectable_files],
    ]
    return compute_resume_key(base_job, settings)


def format_summary(study: optuna.Study, space: SearchSpace) -> list[tuple[str, str]]:
    best_config = space.build_config(study.best_trial.user_attrs["changes"])
    params = read_yaml(Path("params.yaml"))
    return [
        ("Best", format_trial(study.best_trial)),
        ("Caution", "The best of many validation scores is optimistic. Check it on the test set."),
        ("Results", f"{RESULTS_DIRECTORY}, and the experiment `tune` in `cnnlab ui`"),
        *(("First", edit) for edit in list_manual_edits(best_config, space.base_config)),
        ("Next", format_dvc_command(best_config, space.base_config, params)),
    ]
