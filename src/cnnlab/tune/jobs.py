"""Create each trial's job, with the pipeline's stage functions in a separate directory."""

import shutil
from collections.abc import Callable
from pathlib import Path

from cnnlab.augment.run import build_policy
from cnnlab.core.config import Config
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import compute_digest
from cnnlab.download.run import run_download
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.run import run_preprocess
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.job import Job, create_job


class JobFactory:
    """Downloads once, and preprocesses once per distinct preprocess section. Not thread-safe."""

    def __init__(self, artifacts_directory: Path, log: Callable[[str], None]) -> None:
        self.artifacts_directory, self.log = artifacts_directory, log
        self._finished_directories: set[Path] = set()

    def create_job(self, config: Config) -> Job:
        """The job evaluates the validation split only, whatever train.watch is."""
        dataset = self._prepare_dataset(config)
        if not dataset.count_images("validation"):
            raise UserError("A search needs validation images. Raise preprocess.validation.")
        transforms = build_policy(config, dataset).transforms
        train_config = config.train.model_copy(update={"watch": ["validation"]})
        trial_config = config.model_copy(update={"train": train_config})
        return create_job(trial_config, dataset, transforms, self.log, Ranks())

    def remove_images(self) -> None:
        """The audit is kept, because the error of a rejected dataset refers to it."""
        for stage in "download", "preprocess":
            stage_directory = self._create_experiment(Config()).get_output_directory(stage).parent
            shutil.rmtree(stage_directory, ignore_errors=True)
        self._finished_directories.clear()

    def _create_experiment(self, config: Config) -> Experiment:
        """As in a study, where experiments share the download, and the dataset of an `input`."""
        preprocess_digest = compute_digest(config.preprocess.model_dump())[:16]
        return Experiment(
            config,
            name="search/trial",
            input=preprocess_digest,
            artifacts_directory=self.artifacts_directory,
        )

    def _prepare_dataset(self, config: Config) -> Dataset:
        experiment = self._create_experiment(config)
        for stage, run_stage in ("download", run_download), ("preprocess", run_preprocess):
            output_directory = experiment.get_output_directory(stage)
            if output_directory not in self._finished_directories:
                run_stage(experiment, lambda line: None)
                self._finished_directories.add(output_directory)
        return Dataset(experiment.get_output_directory("preprocess"))
