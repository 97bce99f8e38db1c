"""Pixel histograms, before and after scaling."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from cnnlab.plots.style import open_figure


def draw_scaling(
    path: Path,
    histograms: np.ndarray,
    offsets: Sequence[float],
    divisors: Sequence[float],
    scaling_name: str,
    stride: int = 1,
) -> None:
    """`histograms` has shape (channels, levels), and counts one of every `stride` images."""
    levels = np.arange(histograms.shape[1])
    is_gray = len(histograms) == 1  # drawings are mostly background, which needs a log scale
    colors = ["C0"] if is_gray else ["red", "green", "blue"]
    panels = {
        "Before": [levels for _ in histograms],
        f"After {scaling_name}": [
            (levels - offset) / divisor for offset, divisor in zip(offsets, divisors, strict=True)
        ],
    }
    style: Literal["bar", "step"] = "bar" if is_gray else "step"
    title = "Pixel values of the training split" + f", in 1 image of {stride}" * (stride > 1)
    with open_figure(path, 8, 3, title) as figure:
        axes = figure.subplots(1, 2, sharey=True)
        for axis, (panel_title, channels) in zip(axes, panels.items(), strict=True):
            for values, counts, color in zip(channels, histograms, colors, strict=True):
                axis.hist(values, 64, weights=counts, log=is_gray, histtype=style, color=color)
            mean = np.average(channels, weights=histograms)
            std = np.average((np.array(channels) - mean) ** 2, weights=histograms) ** 0.5
            axis.set(title=f"{panel_title}: mean {mean:z.2f}, sd {std:.2f}", xlabel="value")
        axes[0].set_ylabel("pixels")
        axes[0].yaxis.set_major_formatter("{x:,.0f}")
        axes[0].yaxis.set_minor_formatter("")
