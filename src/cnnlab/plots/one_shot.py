"""Accuracy by way and shot count, the verification ROC, and the worst one-shot errors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cnnlab.plots.style import draw_image_grid, open_figure

BAND_DESCRIPTION = "mean over seeds, lowest to highest"


def draw_accuracy_by_way_count(path: Path, table: pd.DataFrame) -> None:
    """`table` has one `accuracy` per seed, `ways` and `shots`."""
    with open_figure(path, 5.4, 3.8, f"Sampled trials: {BAND_DESCRIPTION}") as figure:
        axis = figure.subplots()
        for shot_count, rows in table.groupby("shots"):
            accuracies = rows.groupby("ways")["accuracy"]
            mean = accuracies.mean()
            axis.plot(mean, ".-", label=f"{shot_count}-shot")
            axis.fill_between(mean.index, accuracies.min(), accuracies.max(), alpha=0.2, lw=0)
        axis.set(xlabel="ways (identities per episode)", ylabel="accuracy")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.yaxis.set_major_formatter(PercentFormatter(1))
        axis.grid(alpha=0.3)
        axis.legend()


def draw_roc(path: Path, false_accept_rates: np.ndarray, true_accept_rates: np.ndarray) -> None:
    """`true_accept_rates` is shaped (seed, false accept rate)."""
    with open_figure(path, 5.4, 3.8, f"ROC of test pairs: {BAND_DESCRIPTION}") as figure:
        axis = figure.subplots()
        axis.semilogx(false_accept_rates, true_accept_rates.mean(0), label="model")
        axis.fill_between(
            false_accept_rates, true_accept_rates.min(0), true_accept_rates.max(0), alpha=0.2, lw=0
        )
        axis.plot(
            false_accept_rates, false_accept_rates, "--", color="gray", lw=0.8, label="chance"
        )
        axis.set(xlabel="false accept rate", ylabel="true accept rate", ylim=(0, 1.01))
        axis.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axis.yaxis.set_major_formatter(PercentFormatter(1))
        axis.grid(alpha=0.3)
        axis.legend()


def draw_episode_errors(
    path: Path, image_triplets: np.ndarray, confidences: Sequence[float]
) -> None:
    """Each triplet is the query, the predicted support and the correct support of one error."""
    images = [image for triplet in image_triplets for image in triplet]
    captions = [
        caption
        for confidence in confidences
        for caption in ("query", f"chosen, {confidence:.0%}", "right")
    ]
    title = "Worst trials: query, predicted match, true match" if captions else "No errors"
    draw_image_grid(path, title, images, 9, captions)
