"""The output files of training. Reading them does not import PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cnnlab.core.arrays import write_array
from cnnlab.core.config import Split
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import compute_digest, compute_file_digest, read_json, write_json

# `epoch`, `running_loss`, `running_accuracy`, and the loss and accuracy of train.watch's splits.
EpochMetrics = dict[str, float]


class EpochResult(NamedTuple):
    metrics: EpochMetrics
    seconds: float  # cumulative over epochs, excluding startup and compilation


@dataclass(frozen=True)
class ModelRecord:
    """The files of one (seed, fold)."""

    directory: Path

    @property
    def model_file(self) -> Path:
        return self.directory / "model.safetensors"

    @property
    def history_file(self) -> Path:
        return self.directory / "history.json"

    @property
    def checkpoint_file(self) -> Path:
        return self.directory.with_suffix(".checkpoint")

    def get_histograms_path(self, epoch: int) -> Path:
        return self.directory / "epochs" / f"{epoch}-histograms.json"

    def get_scores_path(self, epoch: int, split: Split) -> Path:
        return self.directory / "epochs" / f"{epoch}-{split}.npy"

    def write_epoch(
        self,
        history: list[EpochMetrics],
        scores: dict[Split, np.ndarray],
        histograms: dict[str, Any],
    ) -> None:
        """Per-sample scores are stored, so that any epoch can have a confidence interval."""
        for split, split_scores in scores.items():
            write_array(self.get_scores_path(len(history), split), split_scores)
        write_json(self.get_histograms_path(len(history)), histograms)
        write_json(self.history_file, history)


@dataclass(frozen=True)
class SeedRecord:
    """The files of a seed's folds. Without cross-validation there is a single fold."""

    folds: list[ModelRecord]

    @property
    def model_file(self) -> Path:
        return self.folds[0].model_file

    def read_history(self) -> list[EpochMetrics]:
        histories = [read_json(fold.history_file) for fold in self.folds]
        return [average_metrics(metrics) for metrics in zip(*histories, strict=True)]

    def read_histograms(self, epoch: int) -> dict[str, Any]:
        return read_json(self.folds[0].get_histograms_path(epoch))

    def read_scores(self, epoch: int, split: Split) -> dict[str, np.ndarray]:
        """Per-sample loss and correctness on a split in train.watch, concatenated over folds."""
        fold_scores = [np.load(fold.get_scores_path(epoch, split)) for fold in self.folds]
        loss, accuracy = np.concatenate(fold_scores, 1).astype(float)
        return {"loss": loss, "accuracy": accuracy}


def average_metrics(runs: Sequence[EpochMetrics]) -> EpochMetrics:
    """Average the metrics of the same epoch over folds or seeds."""
    common_keys = [key for key in runs[0] if all(key in run for run in runs)]
    means = {key: math.fsum(run[key] for run in runs) / len(runs) for key in common_keys}
    return means | {"epoch": runs[0]["epoch"]}


def average_histories(records: list[SeedRecord]) -> list[EpochMetrics]:
    """Truncated to the shortest history, since early stopping is per seed."""
    histories = [record.read_history() for record in records]
    return [average_metrics(metrics) for metrics in zip(*histories, strict=False)]


def find_best_epoch(history: list[EpochMetrics]) -> int:
    """The first epoch with the highest validation accuracy."""
    return int(max(history, key=lambda metrics: metrics["validation_accuracy"])["epoch"])


def list_seed_records(directory: Path, seeds: list[int], fold_count: int) -> dict[int, SeedRecord]:
    suffixes = [f"-fold-{fold + 1}" for fold in range(fold_count)] if fold_count > 1 else [""]
    return {
        seed: SeedRecord([ModelRecord(directory / f"seed-{seed}{suffix}") for suffix in suffixes])
        for seed in sorted(seeds)
    }


def get_seed_records(experiment: Experiment) -> dict[int, SeedRecord]:
    config = experiment.config
    return list_seed_records(
        experiment.get_output_directory("train"), config.train.seeds, config.preprocess.folds
    )


def compute_result_id(experiment: Experiment) -> str:
    """A digest of the settings and model files, which is unchanged by a restore from the cache."""
    models = [fold for record in get_seed_records(experiment).values() for fold in record.folds]
    return compute_digest(
        experiment.config.to_stored_dict(),
        [compute_file_digest(model.model_file) for model in models],
    )
