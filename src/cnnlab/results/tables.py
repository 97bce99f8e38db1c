"""Reshape stored predictions and training histories."""

import numpy as np
import pandas as pd

from cnnlab.train.record import SeedRecord


def pivot_by_seed(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    """Per-sample `accuracy` or `loss`, shaped (seed, sample), with the seeds in ascending order."""
    correct = predictions["label"] == predictions["predicted"]
    values = predictions.assign(accuracy=correct)[metric]
    return np.stack([rows.to_numpy(float) for _, rows in values.groupby(predictions["seed"])])


def build_history_table(records: dict[int, SeedRecord]) -> pd.DataFrame:
    """One row per seed and epoch."""
    return pd.DataFrame(
        [{"seed": seed} | row for seed, record in records.items() for row in record.read_history()]
    )
