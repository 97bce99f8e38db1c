"""Classify image files with a trained model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

import numpy as np
import pandas as pd
import torch

from cnnlab.core.errors import UserError
from cnnlab.core.paths import ARTIFACTS_DIRECTORY, find_project_root
from cnnlab.models.device import select_device
from cnnlab.models.ensemble import Ensemble, EnsembleMethod
from cnnlab.models.losses import compute_confidences
from cnnlab.models.model import Model
from cnnlab.use.precision import use_float32
from cnnlab.use.sources import UNKNOWN_LABEL, PathArgument, Sources, list_files, read_batches

PREDICTION_COLUMNS = ["path", "label", "confidence", "problem"]


@dataclass(frozen=True)
class Classifier:
    models: list[Model]
    ensemble_method: EnsembleMethod = "mean"

    @classmethod
    def load(
        cls, model: PathArgument | None = None, ensemble: EnsembleMethod | None = None
    ) -> Self:
        """Load a model file or a study's experiment; by default, the workbench's first seed.

        With `ensemble`, load all seeds of the experiment, and combine them by `mean` or `vote`.
        """
        methods = get_args(EnsembleMethod)
        if ensemble is not None and ensemble not in methods:
            raise UserError(f"ensemble is {ensemble!r}, but must be {' or '.join(methods)}.")
        model_files = find_models(model)[: None if ensemble else 1]
        if ensemble and len(model_files) == 1:
            raise UserError(
                f"{model_files[0]} is a single model, but an ensemble needs several. "
                "Specify an experiment with two or more seeds."
            )
        members = [load_classifier(file, select_device()) for file in model_files]
        scaling_fields = {"offset", "divisor"}  # these differ between folds
        if len({member.inputs.model_dump_json(exclude=scaling_fields) for member in members}) > 1:
            raise UserError(
                f"The models in {model} differ in their classes or input sizes. "
                "Specify the models of a single experiment."
            )
        return cls(members, ensemble or "mean")

    @property
    def model(self) -> Model:
        return self.models[0]

    def predict(self, sources: Sources, threshold: float = 0) -> pd.DataFrame:
        """Return one row per image. If its confidence is below `threshold`, its label is `unknown`.

        An unreadable file has an empty label, and the error message in the column `problem`.
        """
        if tables := list(self.predict_batches(sources, threshold)):
            return pd.concat(tables, ignore_index=True)
        return pd.DataFrame(columns=PREDICTION_COLUMNS)

    def predict_batches(self, sources: Sources, threshold: float) -> Iterator[pd.DataFrame]:
        """Yield the rows of `predict`, one batch at a time."""
        classes = np.array(self.model.inputs.classes, object)
        if not 0 <= threshold <= 1:
            raise UserError(f"threshold is {threshold}, but must be between 0 and 1.")
        if threshold and UNKNOWN_LABEL in classes:
            raise UserError(
                f"The model has a class named {UNKNOWN_LABEL}, which is also the label below "
                "the threshold. Omit the threshold, or rename the class and retrain."
            )
        for batch in read_batches(list_files(sources), self.model.inputs):
            file_count, readable = len(batch.paths), batch.readable_indices
            labels, confidences = np.full(file_count, "", object), np.full(file_count, np.nan)
            class_indices, confidences[readable] = self._classify_images(batch.images)
            labels[readable] = classes[class_indices]
            labels[confidences < threshold] = UNKNOWN_LABEL
            columns = [batch.paths, labels, confidences, batch.problems]
            yield pd.DataFrame(dict(zip(PREDICTION_COLUMNS, columns, strict=True)))

    def _classify_images(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted class indices and their confidences."""
        ensemble = Ensemble()
        with use_float32(self.model.device):
            for model in self.models:
                logits = model.compute_logits(images)
                ensemble.add(compute_confidences(logits, model.train_config))
        confidences = ensemble.combine(self.ensemble_method)
        # A single model is ranked by its logits, since saturated sigmoids round to equal values.
        scores = confidences if ensemble.member_count > 1 else logits
        return scores.argmax(1).numpy(), confidences.amax(1).numpy()


def load_classifier(model_file: Path, device: torch.device | str = "cpu") -> Model:
    model = Model.load(model_file, device)
    if model.train_config.task_spec.predictor is None:
        raise UserError(
            f"{model_file} was trained with train.loss {model.train_config.loss}, so it does not "
            "predict classes. Pass it to `cnnlab gallery add --model`."
        )
    return model


def find_models(name: PathArgument | None) -> list[Path]:
    """Resolve a model file, a directory or STUDY/EXPERIMENT; sort by seed and then by fold."""
    if name and Path(name).is_file():
        return [Path(name)]
    if name and Path(name).is_dir():
        directory = Path(name)
    else:
        train_directory = Path("studies/train", name) if name else Path("train")
        directory = find_project_root() / ARTIFACTS_DIRECTORY / train_directory
    if files := [*directory.glob("model.safetensors"), *directory.glob("*/model.safetensors")]:
        return sorted(files, key=parse_seed_and_fold)
    if name:
        raise UserError(
            f"{name} is neither a model file nor a trained experiment of a study. "
            "Check the path, or train the experiment."
        )
    raise UserError("The workbench has no model yet. Run `dvc repro`, or specify a model file.")


def parse_seed_and_fold(model_file: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", model_file.parent.name)]
