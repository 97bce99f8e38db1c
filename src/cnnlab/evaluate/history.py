"""The evaluate stage's outputs on the training history: learning curves and histograms."""

from pathlib import Path

import numpy as np
import pandas as pd

from cnnlab.core.csv_io import write_csv
from cnnlab.core.experiment import Experiment
from cnnlab.core.paths import METRICS_DIRECTORY
from cnnlab.plots.evaluation import draw_curves, draw_histograms
from cnnlab.results.tables import build_history_table
from cnnlab.train.record import SeedRecord

MAX_HISTOGRAM_EPOCHS = 15
SPLIT_PRIORITY = ("validation", "test", "train", "running")


def write_history_outputs(experiment: Experiment, records: dict[int, SeedRecord]) -> None:
    output_directory = experiment.get_output_directory("evaluate")
    history, first_seed = build_history_table(records), min(records)
    draw_curves(output_directory / "curves.png", {"": history})
    write_histogram_plot(output_directory / "histograms.png", first_seed, records[first_seed])
    if not experiment.name:  # for `dvc plots diff` in the workbench
        write_csv(METRICS_DIRECTORY / "curves.csv", build_dvc_curve_table(history))


def write_histogram_plot(path: Path, seed: int, record: SeedRecord) -> None:
    epoch_count = len(record.read_history())
    epochs = np.unique(np.linspace(1, epoch_count, MAX_HISTOGRAM_EPOCHS).round().astype(int))
    draw_histograms(path, seed, {epoch: record.read_histograms(epoch) for epoch in epochs.tolist()})


def build_dvc_curve_table(history: pd.DataFrame) -> pd.DataFrame:
    """The mean curves of one split, since DVC plots need the same columns for any train.watch."""
    split = next(split for split in SPLIT_PRIORITY if f"{split}_loss" in history)
    means = history.groupby("epoch")[[f"{split}_accuracy", f"{split}_loss"]].mean()
    return means.set_axis(["accuracy", "loss"], axis=1).assign(split=split).reset_index()
