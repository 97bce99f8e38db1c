"""Fit a scaling on the training split: input = (pixel - offset) / divisor, per channel."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from cnnlab.core.config import Scaling
from cnnlab.preprocess.dataset import ArrayView

LEVELS = np.arange(256)
CHUNK_VALUES = 2**22  # calcHist counts in float32, which is exact up to 2**24

Images = ArrayView | np.ndarray


class ChannelScaling(NamedTuple):
    offset: float
    divisor: float


def fit_scaling(images: Images, scaling: Scaling) -> list[ChannelScaling]:
    return SCALINGS[scaling](images)


def compute_histograms(images: Images) -> np.ndarray:
    """Return the pixel counts, with shape (channels, 256)."""
    histograms = np.zeros((images[0].shape[-1], 256), np.int64)
    chunk_size = max(1, CHUNK_VALUES // images[0].size)
    for start in range(0, len(images), chunk_size):
        pixels = images[start : start + chunk_size].reshape(-1, *images[0].shape[1:])
        for channel, counts in enumerate(histograms):
            counts += cv2.calcHist([pixels], [channel], None, [256], [0, 256]).ravel().astype(int)
    return histograms


def fit_minmax(histogram: np.ndarray) -> ChannelScaling:
    """A constant channel gets the divisor 1."""
    levels = LEVELS[histogram > 0]
    return ChannelScaling(float(levels[0]), float(levels[-1] - levels[0]) or 1.0)


def fit_zscore(histogram: np.ndarray) -> ChannelScaling:
    """A constant channel gets the divisor 1."""
    mean = np.average(LEVELS, weights=histogram)
    std = np.average((LEVELS - mean) ** 2, weights=histogram) ** 0.5
    return ChannelScaling(float(mean), float(std) or 1.0)


SCALINGS: dict[Scaling, Callable[[Images], list[ChannelScaling]]] = {
    "divide_255": lambda images: [ChannelScaling(0.0, 255.0)] * images[0].shape[-1],
    "minmax": lambda images: list(map(fit_minmax, compute_histograms(images))),
    "zscore": lambda images: list(map(fit_zscore, compute_histograms(images))),
    "invert": lambda images: [ChannelScaling(255.0, -255.0)] * images[0].shape[-1],
}
