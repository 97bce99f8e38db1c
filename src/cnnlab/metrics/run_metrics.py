"""Metrics of a training run: its model, its timings and its history."""

import math

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.metrics.estimates import estimate_metric
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.stats.intervals import Estimate


def count_parameters(result: ExperimentResult) -> np.ndarray:
    return np.array([[result.read_table("layers")["parameters"].sum()]], float)


def get_train_seconds(result: ExperimentResult) -> np.ndarray | None:
    return _get_timings(result, "train_seconds")


def get_latency_ms(result: ExperimentResult) -> np.ndarray | None:
    return _get_timings(result, "latency_ms")


def estimate_epochs_to_reach(result: ExperimentResult, level: float) -> Estimate:
    """Find the first epochs in which the test accuracy and its two bounds reach `level`."""
    curve = {
        epoch: estimate_metric("accuracy", result.read_predictions("test", epoch))
        for epoch in _list_epochs(result)
    }

    def find_first_epoch(field_name: str, default: float) -> float:
        epochs = (epoch for epoch in curve if getattr(curve[epoch], field_name) >= level)
        return next(epochs, default)

    return Estimate(
        mean=find_first_epoch("mean", math.nan),
        low=find_first_epoch("high", len(curve) + 1),
        high=find_first_epoch("low", math.inf),
    )


def get_final_running_accuracy(result: ExperimentResult) -> np.ndarray:
    return _get_running_accuracies(result)[:, -1:]


def compute_generalization_gap(result: ExperimentResult) -> np.ndarray:
    return get_final_running_accuracy(result) - result.predictions.correct


def compute_test_lead(result: ExperimentResult) -> np.ndarray:
    """Test accuracy minus running training accuracy, in the epoch where that is smallest."""
    running_accuracies = _get_running_accuracies(result)
    leads = (
        result.read_predictions("test", epoch).correct - running_accuracies[:, [epoch - 1]]
        for epoch in _list_epochs(result)
    )
    return min(leads, key=lambda lead: lead.mean())


def compute_feature_drift(result: ExperimentResult) -> np.ndarray:
    """The ratio of the largest to the smallest standard deviation of a convolution block's output
    over the epochs, minus 1, for the block where it is highest."""
    layers = result.read_table("layers")
    blocks = layers["block"][layers["layer"] == "Conv2d"].unique()
    if not len(blocks):
        raise UserError(
            f"feature_drift needs convolutions, but {result.experiment.config.train.model} has "
            "none. Measure it on a convolutional model."
        )
    drifts = []
    for record in result.records.values():
        histograms = [record.read_histograms(epoch)["features"] for epoch in _list_epochs(result)]
        deviations = np.array([[epoch[block]["sd"] for block in blocks] for epoch in histograms])
        drifts.append((deviations.max(0) / deviations.min(0)).max() - 1)
    return np.array(drifts)[:, None]


def _get_timings(result: ExperimentResult, key: str) -> np.ndarray | None:
    """Return None if the result was produced on another machine."""
    timings = result.timings.get(key)
    return np.array(timings)[:, None] if timings else None


def _list_epochs(result: ExperimentResult) -> range:
    return range(1, result.experiment.config.train.epochs + 1)


def _get_running_accuracies(result: ExperimentResult) -> np.ndarray:
    """Shaped (seed, epoch)."""
    return result.history.pivot(index="seed", columns="epoch", values="running_accuracy").to_numpy()
