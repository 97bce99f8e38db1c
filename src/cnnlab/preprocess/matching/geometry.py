"""Orientations and crop boxes.

A box is [[top, bottom], [left, right]], in fractions of the image's height and width.
"""

import numpy as np

ORIENTATION_COUNT = 8  # four rotations, each also mirrored
FULL_BOX = np.array([[0, 1], [0, 1]], np.float32)


def orient_image(image: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view. The bits of `orientation` flip axis 0, flip axis 1, and swap the two."""
    flipped = image[:: -1 if orientation & 1 else 1, :: -1 if orientation & 2 else 1]
    return flipped.swapaxes(0, 1) if orientation & 4 else flipped


def compute_centers(intervals: np.ndarray, count: int) -> np.ndarray:
    """Divide each interval, of shape (..., 2), into `count` cells, and return their centers."""
    return intervals[..., :1] + np.diff(intervals) * (np.arange(count, dtype="f4") + 0.5) / count


def sample_boxes(images: np.ndarray, boxes: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """Resample each box to `size` x `size`, with a Gaussian filter of `sigma` output pixels.

    `images` has shape (..., height, width), and broadcasts with `boxes`.
    """
    height, width = images.shape[-2:]
    rows = create_filters(boxes[..., 0, :], height, size, sigma)
    columns = create_filters(boxes[..., 1, :], width, size, sigma)
    return rows @ images @ columns.mT


def create_filters(intervals: np.ndarray, length: int, size: int, sigma: float) -> np.ndarray:
    """Return weights of shape (..., size, length). Pixels outside an interval have no weight."""
    start, end = intervals[..., :1], intervals[..., 1:]
    pixels = compute_centers(FULL_BOX[0], length)
    overlaps = np.clip(np.minimum(pixels - start, end - pixels) * length + 0.5, 0, 1)
    positions = (pixels - start) / (end - start) * size - 0.5
    offsets = positions[..., None, :] - np.arange(size, dtype="f4")[:, None]
    # The lower limit prevents denormal weights, which are slow, and a sum of zero.
    weights = np.exp(np.maximum(np.square(offsets) * (-0.5 / sigma**2), -30))
    weights *= overlaps[..., None, :]
    return weights / weights.sum(-1, keepdims=True)
