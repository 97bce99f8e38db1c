"""Metric tables, computed from the predictions of all seeds."""

import numpy as np
import pandas as pd


def compute_confusion_matrix(predictions: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Image counts by true class (rows) and predicted class (columns), averaged over seeds."""
    counts = pd.crosstab(predictions["label"], predictions["predicted"])
    seed_count = predictions["seed"].nunique()
    return counts.reindex(index=classes, columns=classes, fill_value=0) / seed_count


def compute_class_metrics(confusion: pd.DataFrame) -> pd.DataFrame:
    """Support, precision, recall and F1 per class. A ratio with a zero denominator is NaN."""
    true_positives = np.diag(confusion)
    true_counts, predicted_counts = confusion.sum(axis=1), confusion.sum(axis=0)
    columns = {
        "images": true_counts.round().astype(int),
        "precision": true_positives / predicted_counts,
        "recall": true_positives / true_counts,
        "f1": 2 * true_positives / (true_counts + predicted_counts),
    }
    return pd.DataFrame(columns).rename_axis("class").reset_index()


def select_worst_errors(predictions: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Rank the images by the summed confidence of their errors; keep the most confident of each.

    The column `position` identifies the image.
    """
    errors = predictions[predictions["label"] != predictions["predicted"]]
    errors = errors.assign(confidence_sum=errors.groupby("position")["confidence"].transform("sum"))
    ranked = errors.sort_values(["confidence_sum", "confidence"], ascending=False, kind="stable")
    return ranked.drop_duplicates("position").head(max_count)


def compute_calibration_bins(predictions: pd.DataFrame, bin_count: int = 10) -> pd.DataFrame:
    """One row per non-empty confidence bin, with its mean `confidence` and its `accuracy`.

    `low` is the lower edge of the bin, and `share` is the fraction of the predictions in it.
    """
    bin_indices = (predictions["confidence"] * bin_count).astype(int).clip(upper=bin_count - 1)
    binned = predictions.assign(
        low=bin_indices / bin_count, correct=predictions["label"] == predictions["predicted"]
    )
    bins = binned.groupby("low").agg(
        share=("correct", "size"), confidence=("confidence", "mean"), accuracy=("correct", "mean")
    )
    return bins.assign(share=bins["share"] / len(binned)).reset_index()


def compute_calibration_error(bins: pd.DataFrame) -> float:
    """The expected calibration error (ECE)."""
    return float((bins["confidence"] - bins["accuracy"]).abs() @ bins["share"])
