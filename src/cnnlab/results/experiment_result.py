"""Read-only access to the files of one evaluated experiment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cnnlab.core.config import Split
from cnnlab.core.csv_io import read_csv
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json
from cnnlab.core.timings import read_timings
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import EpisodeKind, Episodes, build_episode_sets
from cnnlab.results.outcome import Outcome
from cnnlab.results.outcome_files import read_outcome
from cnnlab.results.predictions import Predictions
from cnnlab.results.tables import build_history_table, pivot_by_seed
from cnnlab.train.record import SeedRecord, compute_result_id, get_seed_records

TEXT_COLUMNS = ["path", "label", "predicted", "class"]


@dataclass(frozen=True)
class ExperimentResult:
    experiment: Experiment

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(self.experiment.get_output_directory("preprocess"))

    @cached_property
    def records(self) -> dict[int, SeedRecord]:
        return get_seed_records(self.experiment)

    @cached_property
    def outcome(self) -> Outcome:
        return read_outcome(self.experiment.outcome_file)

    @cached_property
    def history(self) -> pd.DataFrame:
        return build_history_table(self.records)

    @cached_property
    def predictions(self) -> Predictions:
        """The predictions of the saved models on the test set."""
        table = self.read_table("predictions")
        first_seed_rows = table[: self.outcome.test_images]
        return Predictions(
            seeds=self.seeds,
            sample_ids=first_seed_rows["path"].tolist(),
            labels=first_seed_rows["label"].to_numpy(),
            cluster_ids=self.outcome.cluster_ids,
            is_cross_validated=self.is_cross_validated,
            correct=pivot_by_seed(table, "accuracy"),
            losses=pivot_by_seed(table, "loss"),
        )

    @cached_property
    def episode_sets(self) -> dict[EpisodeKind, Episodes]:
        return build_episode_sets(self.dataset)

    @property
    def seeds(self) -> list[int]:
        return list(self.records)

    @property
    def sample_ids(self) -> list[str] | None:
        return self.predictions.sample_ids

    @property
    def cluster_ids(self) -> np.ndarray | None:
        return self.outcome.cluster_ids

    @property
    def is_cross_validated(self) -> bool:
        return self.outcome.is_cross_validated

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        return read_json(self.experiment.metrics_file)

    @property
    def timings(self) -> dict[str, Any]:
        return read_timings(self.outcome.result)

    def is_current(self) -> bool:
        """Whether the weights and the evaluation on disk belong to the current settings."""
        model_files = [fold.model_file for record in self.records.values() for fold in record.folds]
        is_complete = all(path.exists() for path in [self.experiment.outcome_file, *model_files])
        return is_complete and self.outcome.result == compute_result_id(self.experiment)

    def get_scores(self, name: Literal["accuracy", "loss"]) -> np.ndarray:
        """Return the test scores, shaped (seed, sample)."""
        scores = {"accuracy": self.predictions.correct, "loss": self.predictions.losses}[name]
        assert scores is not None
        return scores

    def get_episodes(self, kind: EpisodeKind) -> Episodes:
        if kind not in self.episode_sets:
            raise UserError(
                f"The dataset of {self.experiment.name} has no images for {kind} trials. "
                "Add some, or remove the checks that measure them."
            )
        return self.episode_sets[kind]

    def read_table(self, name: str) -> pd.DataFrame:
        path = self.experiment.get_output_directory("evaluate") / f"{name}.csv"
        return read_csv(path, TEXT_COLUMNS)

    def read_predictions(self, split: Split = "test", epoch: int | None = None) -> Predictions:
        """Any other split, and any epoch, needs that split in `train.watch`."""
        if split == "test" and epoch is None:
            return self.predictions
        epoch = epoch or self.experiment.config.train.epochs
        seed_scores = [record.read_scores(epoch, split) for record in self.records.values()]
        return Predictions(
            seeds=self.seeds,
            sample_ids=[path for fold in self.dataset.folds for path in fold.get_paths(split)],
            cluster_ids=None if self.outcome.ways else self.dataset.get_cluster_ids(split),
            is_cross_validated=self.is_cross_validated,
            correct=np.stack([scores["accuracy"] for scores in seed_scores]),
            losses=np.stack([scores["loss"] for scores in seed_scores]),
        )

    def read_episode_predictions(self, metric_name: str, kind: EpisodeKind) -> Predictions:
        """Read the scores that evaluation stored for `metric_name`, on the episodes of `kind`."""
        episodes = self.get_episodes(kind)
        paths = self.dataset.get_paths(episodes.split)
        scores_path = self.experiment.get_output_directory("evaluate") / f"{metric_name}.npy"
        return Predictions(
            seeds=self.seeds,
            sample_ids=[paths[index] for index in episodes.episode_indices[..., -1].ravel()],
            cluster_ids=episodes.cluster_ids,
            correct=np.load(scores_path).astype(float),
        )
