"""The arguments and the result of a task's evaluator (`TaskSpec.evaluator`)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch

from cnnlab.core.paths import get_state_directory
from cnnlab.models.features import attach_cached_features
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import Episodes
from cnnlab.stats.intervals import Estimate
from cnnlab.train.record import SeedRecord


class TrainedModel(NamedTuple):
    seed: int
    model: Model  # only the head, if `dataset` has cached features
    dataset: Dataset  # the fold that the model was trained on


@dataclass(frozen=True)
class TrainedModels:
    """The models of an experiment. Iteration loads them one at a time, by seed and then by fold."""

    records: dict[int, SeedRecord]
    dataset: Dataset
    device: torch.device
    shares_features: bool

    def load_model(self, seed: int, fold: int = 0) -> Model:
        return Model.load(self.records[seed].folds[fold].model_file, self.device)

    def __iter__(self) -> Iterator[TrainedModel]:
        dataset = self.dataset
        for seed, record in self.records.items():
            for fold in range(len(record.folds)):
                model = self.load_model(seed, fold)
                if self.shares_features:
                    if not dataset.features:
                        cache_directory = get_state_directory() / "features"
                        dataset = attach_cached_features(dataset, model, cache_directory)
                    model = model.get_head()
                yield TrainedModel(seed, model, dataset.folds[fold])


class Evaluation(NamedTuple):
    predictions: pd.DataFrame  # one row per seed and test sample
    extra_metrics: dict[str, Estimate]  # in addition to accuracy and loss
    episodes: Episodes | None = None  # if the test samples are the queries of episodes


Evaluator = Callable[[TrainedModels, Path], Evaluation]  # the path is the output directory
