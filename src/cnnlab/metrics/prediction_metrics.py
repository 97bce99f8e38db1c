"""Metrics of predictions. Each returns scores shaped (seed, sample) or (seed, 1)."""

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.core.schema import format_suggestion
from cnnlab.results.predictions import Predictions


def get_correctness(predictions: Predictions) -> np.ndarray:
    return predictions.correct


def get_losses(predictions: Predictions) -> np.ndarray:
    return _require_field(predictions.losses, "losses")


def count_errors(predictions: Predictions) -> np.ndarray:
    return (1 - predictions.correct).sum(1, keepdims=True)


def get_class_correctness(predictions: Predictions, label: str) -> np.ndarray:
    labels = _require_field(predictions.labels, "labels")
    if label not in labels:
        suggestion = format_suggestion(label, sorted(set(labels.tolist())))
        raise UserError(f"No test image has the label {label!r}. {suggestion}")
    return predictions.correct[:, labels == label]


def compute_recall_spread(predictions: Predictions) -> np.ndarray:
    """The highest class recall minus the lowest, per seed, since seeds favor different classes."""
    labels = _require_field(predictions.labels, "labels")
    recalls = [predictions.correct[:, labels == label].mean(1) for label in set(labels)]
    return np.ptp(np.stack(recalls, 1), axis=1, keepdims=True)


def _require_field(values: np.ndarray | None, field_name: str) -> np.ndarray:
    if values is None:
        raise UserError(f"The metric needs {field_name}, but these predictions hold none.")
    return values
