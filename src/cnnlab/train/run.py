"""The train stage: train every seed of an experiment, and record the timings."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.core.paths import get_state_directory
from cnnlab.core.stage_settings import write_settings
from cnnlab.core.timings import add_timings
from cnnlab.core.unread_keys import list_ignored_settings
from cnnlab.models.device import describe_machine, select_device
from cnnlab.preprocess.dataset import Dataset
from cnnlab.train.acceleration.plan import select_execution_mode
from cnnlab.train.causes import CAUSES_FILE, collect_causes
from cnnlab.train.executors.dispatch import train_seeds
from cnnlab.train.executors.distributed import join_process_group
from cnnlab.train.executors.processes import get_ray_address
from cnnlab.train.job import Job, create_job
from cnnlab.train.progress import Progress
from cnnlab.train.record import EpochMetrics, compute_result_id
from cnnlab.train.resume import collect_outputs, compute_resume_key, lock_work_directory
from cnnlab.train.tracker import Tracker

TrackerFactory = Callable[[Experiment, str], AbstractContextManager[Tracker]]  # by resume key


def run_train(
    experiment: Experiment,
    log: Callable[[str], None] = print,
    open_tracker: TrackerFactory = lambda experiment, resume_key: nullcontext(Tracker()),
    verify_inputs: Callable[[], None] = lambda: None,
) -> None:
    """If `verify_inputs` raises an error after training, the checkpoints are kept."""
    policy = read_json(experiment.get_output_directory("augment") / "policy.json")
    dataset = Dataset(experiment.get_output_directory("preprocess"))
    with join_process_group(select_device()) as ranks:
        job = create_job(experiment.config, dataset, policy["transforms"], log, ranks)
        if ranks.is_rank_zero:
            settings = [experiment.name, experiment.config.to_flat_dict(), policy]
            resume_key = compute_resume_key(job, settings)
            train_and_track(experiment, job, resume_key, log, open_tracker, verify_inputs)
        else:
            train_seeds(job, Path(), lambda seed, metrics: None)


def train_and_track(
    experiment: Experiment,
    job: Job,
    resume_key: str,
    log: Callable[[str], None],
    open_tracker: TrackerFactory,
    verify_inputs: Callable[[], None],
) -> None:
    train_config = experiment.config.train
    causes = collect_causes(train_config, job.dataset.metadata.digest)
    work_directory = get_state_directory() / "resume" / resume_key
    for key, value in list_ignored_settings(experiment.config).items():
        log(f"Warning: {key} is {value}, but this recipe does not read it, so it has no effect.")
    action = "Resuming" if any(work_directory.glob("*.checkpoint")) else "Training"
    location = "the Ray cluster" if get_ray_address() else job.device
    log(f"{action} {train_config.model} on {location}, seeds {train_config.seeds}")
    if select_execution_mode(job) == "compiled":
        log("Compiling the training step, which can take half a minute with a cold cache.")

    with (
        lock_work_directory(work_directory),
        open_tracker(experiment, resume_key) as tracker,
        closing(Progress(train_config)) as progress,
    ):

        def report_epoch(seed: int, metrics: EpochMetrics) -> None:
            progress.show_epoch(seed, metrics)
            tracker.log_epoch(seed, metrics)

        start_time = time.perf_counter()
        seconds_by_seed = train_seeds(job, work_directory, report_epoch, tracker.connect)
        verify_inputs()
        write_settings(experiment, "train", work_directory)
        write_json(work_directory / CAUSES_FILE, causes.model_dump())
        collect_outputs(work_directory, experiment.get_output_directory("train"))
        result_id = compute_result_id(experiment)
        may_be_remote = get_ray_address() or job.ranks.world_size > 1
        add_timings(
            result_id,
            resume_key=resume_key,
            machine={} if may_be_remote else describe_machine(job.device),
            train_seconds=list(seconds_by_seed.values()),
            stage_seconds=time.perf_counter() - start_time,
        )
        tracker.finish_run(result_id)
