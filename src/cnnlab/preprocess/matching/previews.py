"""Small grayscale images, in which near duplicates are searched."""

import cv2
import numpy as np

from cnnlab.preprocess.resize import convert_channels

PREVIEW_SIZE = 64


def create_preview(image: np.ndarray, size: int = PREVIEW_SIZE) -> np.ndarray:
    """Average areas, because bilinear interpolation aliases text differently at each scale."""
    gray = convert_channels(image, 1)[..., 0]
    while min(gray.shape) >= 4 * size:  # halving is faster
        gray = cv2.resize(gray, (gray.shape[1] // 2, gray.shape[0] // 2))
    interpolation = cv2.INTER_AREA if min(gray.shape) >= size else cv2.INTER_LINEAR
    return cv2.resize(gray, (size, size), interpolation=interpolation)


def measure_detail(previews: np.ndarray) -> np.ndarray:
    """Return the fraction of each preview that has edges, reduced if they share one direction.

    It is about 0.45 for a photo, 0.1 for a handwritten character, and 0 for stripes.
    """
    dy, dx = np.gradient(previews.astype(np.float32), axis=(1, 2))
    yy, xx, xy = ((first * second).mean((1, 2)) for first, second in [(dy, dy), (dx, dx), (dx, dy)])
    energy = yy + xx + 1e-6
    coverage = np.square(np.sqrt(dy * dy + dx * dx).mean((1, 2))) / energy
    isotropy = 2 * np.sqrt(np.maximum(yy * xx - xy * xy, 0)) / energy
    return coverage * isotropy
