"""Learning curves, the confusion matrix, the worst errors, calibration and per-epoch histograms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter

from cnnlab.plots.style import draw_image_grid, open_figure, truncate_label

SPLIT_TITLES = {
    "running": "Training, during the epoch",
    "train": "Training, after the epoch",
    "validation": "Validation",
    "test": "Test",
}
MAX_LABELED_CLASSES = 30


def draw_curves(path: Path, histories: dict[str, pd.DataFrame]) -> None:
    """One column of panels per split, and one line per entry of `histories`."""
    splits = [
        split
        for split in SPLIT_TITLES
        if any(f"{split}_loss" in history for history in histories.values())
    ]
    title = "Mean over seeds, with a band from the lowest seed to the highest"
    with open_figure(path, 1 + 3.2 * len(splits), 5.4, title) as figure:
        axes = figure.subplots(2, len(splits), sharex=True, sharey="row", squeeze=False)
        lines = {}
        for row, metric in zip(axes, ("accuracy", "loss"), strict=True):
            for axis, split in zip(row, splits, strict=True):
                for index, (name, history) in enumerate(histories.items()):
                    if (column := f"{split}_{metric}") in history:
                        lines[name] = draw_mean_and_range(axis, history, column, f"C{index}")
                axis.grid(alpha=0.3)
            row[0].set_ylabel(metric)
        for accuracy_axis, loss_axis, split in zip(*axes, splits, strict=True):
            accuracy_axis.set_title(SPLIT_TITLES[split])
            loss_axis.set_xlabel("epoch")
        axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
        axes[0, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
        select_y_scale(axes[1])
        if len(lines) > 1:
            figure.legend(
                lines.values(), lines.keys(), loc="outside lower center", ncols=min(6, len(lines))
            )


def draw_mean_and_range(axis: Axes, history: pd.DataFrame, column: str, color: str) -> Line2D:
    by_epoch = history.groupby("epoch")[column]
    mean = by_epoch.mean()
    [line] = axis.plot(mean, ".-", color=color, ms=3, lw=1.2)
    axis.fill_between(mean.index, by_epoch.min(), by_epoch.max(), color=color, alpha=0.2, lw=0)
    return line


def select_y_scale(axes: Sequence[Axes]) -> None:
    """Make the shared y-axis logarithmic if its data is positive and spans over a decade."""
    y_min = min(axis.dataLim.y0 for axis in axes)
    y_max = max(axis.dataLim.y1 for axis in axes)
    if 0 < 10 * y_min < y_max:
        axes[0].set_yscale("log")
        axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes[0].yaxis.set_major_formatter("{x:g}")
        axes[0].yaxis.set_minor_formatter("")


def draw_confusion_matrix(path: Path, confusion: pd.DataFrame) -> None:
    counts, inches = confusion.to_numpy(), np.clip(2 + 0.35 * len(confusion), 4.4, 10)
    error_counts = counts - np.diag(np.diag(counts))
    title = "Test images, mean over seeds; errors are shaded"
    with open_figure(path, inches, inches, title) as figure:
        axis = figure.subplots()
        axis.imshow(error_counts, "Oranges", vmin=0, vmax=1.5 * max(1, error_counts.max()))
        axis.set(xlabel="predicted", ylabel="true")
        if len(counts) <= MAX_LABELED_CLASSES:
            labels = [truncate_label(name, 20) for name in confusion.index]
            labels_overlap = sum(map(len, labels)) > 7 * inches
            axis.set_xticks(range(len(counts)), labels, rotation=90 if labels_overlap else 0)
            axis.set_yticks(range(len(counts)), labels)
            for row, column in np.argwhere(counts):
                count = counts[row, column]
                text = f"{count:.0f}" if count >= 10 else f"{count:.2g}"
                axis.text(column, row, text, ha="center", va="center", size=8)


def draw_errors(path: Path, title: str, errors: pd.DataFrame, images: list[np.ndarray]) -> None:
    captions = [
        f"{truncate_label(row.label)}\nas {truncate_label(row.predicted, 11)}\n{row.confidence:.0%}"
        for row in errors.itertuples()
    ]
    draw_image_grid(path, title if captions else "No errors", images, 8, captions)


def draw_calibration(path: Path, bins: pd.DataFrame, calibration_error: float) -> None:
    """A reliability diagram above a histogram of the confidences."""
    title = f"Expected calibration error: {100 * calibration_error:.1f} points"
    with open_figure(path, 4.6, 5, title) as figure:
        reliability, histogram = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        reliability.axline((0, 0), slope=1, color="gray", lw=0.8, ls="--")
        reliability.plot(bins["confidence"], bins["accuracy"], "o-", clip_on=False)
        reliability.set(xlim=(0, 1), ylim=(0, 1), ylabel="accuracy")
        histogram.bar(bins["low"], bins["share"], 0.097, align="edge")
        histogram.set(xlabel="confidence", ylabel="predictions")
        for axis in reliability.yaxis, histogram.xaxis, histogram.yaxis:
            axis.set_major_formatter(PercentFormatter(1, 0))


def draw_histograms(path: Path, seed: int, histograms_by_epoch: dict[int, dict[str, Any]]) -> None:
    """One ridge plot per block for its weights, and one for its outputs.

    An epoch maps `weights` and `features` to each block's `low`, `high` and `counts`.
    """
    epochs = sorted(histograms_by_epoch)
    blocks = list(histograms_by_epoch[epochs[0]]["features"])
    title = f"Each block's weights and feature maps (its outputs) after each epoch, seed {seed}"
    with open_figure(path, max(7, 2 * len(blocks)), 5, title) as figure:
        axes = figure.subplots(2, len(blocks), sharey=True, squeeze=False)
        for row, kind in zip(axes, ("weights", "features"), strict=True):
            for axis, block in zip(row, blocks, strict=True):
                axis.set_title(f"{block} {kind}")
                for index, epoch in reversed(list(enumerate(epochs))):
                    if histogram := histograms_by_epoch[epoch][kind].get(block):
                        counts = np.array(histogram["counts"])
                        values = np.linspace(histogram["low"], histogram["high"], len(counts))
                        color = colormaps["viridis"](0.25 + 0.7 * index / len(epochs))
                        ridge = index + 2.5 * counts / counts.max()
                        axis.fill_between(values, index, ridge, fc=color, ec="black", lw=0.4)
            row[0].set_yticks(range(len(epochs)), list(map(str, epochs)))
            row[0].set_ylabel("epoch")
