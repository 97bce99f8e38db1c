"""Find the box of a source image that a target image shows, by Gauss-Newton iteration."""

from typing import NamedTuple

import numpy as np

from cnnlab.preprocess.matching.geometry import FULL_BOX, compute_centers, sample_boxes

MAX_CROP = 0.14  # per side; a box can also extend this far beyond the source
SIGMA = 0.7
TONE_DEGREE = 3  # of the polynomial that maps the source's values to the target's
DAMPING = 1e-4


class Alignment(NamedTuple):
    boxes: np.ndarray
    errors: np.ndarray  # the RMS residual, divided by the target's standard deviation


def align_images(
    sources: np.ndarray, targets: np.ndarray, boxes: np.ndarray, size: int, step_count: int
) -> Alignment:
    """Refine `boxes` on a `size` x `size` grid. The images have shape (pairs, height, width)."""
    pair_count, sources = len(boxes), sources.astype(np.float32)
    targets = standardize_images(sample_boxes(targets.astype(np.float32), FULL_BOX, size, SIGMA))
    y = compute_centers(FULL_BOX[0], size)[:, None]
    dy, dx = np.gradient(targets, 1 / size, axis=(1, 2))
    # The derivatives with respect to the four sides of the box, and then the tone polynomial.
    terms = np.ones((pair_count, 5 + TONE_DEGREE, size, size), np.float32)
    np.stack([dy * (1 - y), dy * y, dx * (1 - y.T), dx * y.T], 1, out=terms[:, :4])
    design, values = terms.reshape(pair_count, -1, size**2), targets.reshape(pair_count, 1, -1)
    for _ in range(step_count):
        samples = standardize_images(sample_boxes(sources, boxes, size, SIGMA))
        for index in range(5, 5 + TONE_DEGREE):
            terms[:, index] = terms[:, index - 1] * samples
        weights = compute_overlap_weights(boxes, size).reshape(pair_count, 1, -1)
        weighted = design * weights
        hessians = weighted @ design.mT + DAMPING * np.eye(design.shape[1])
        coefficients = np.linalg.solve(hessians, weighted @ values.mT).astype(np.float32)
        boxes = boxes + coefficients[:, :4].reshape(-1, 2, 2) * np.diff(boxes)
        boxes = boxes.clip(FULL_BOX - MAX_CROP, FULL_BOX + MAX_CROP)
    residuals = values - coefficients[:, 4:].mT @ design[:, 4:]
    return Alignment(boxes, np.sqrt((weights * np.square(residuals)).sum((1, 2))))


def compute_overlap_weights(boxes: np.ndarray, size: int) -> np.ndarray:
    """Return weights that sum to one over the samples that are inside the source."""
    centers = compute_centers(boxes, size)
    is_inside = np.minimum(centers, 1 - centers) > 0.4 / size
    weights = (is_inside / is_inside.sum(2, keepdims=True)).astype(np.float32)
    return weights[:, 0, :, None] * weights[:, 1, None, :]


def standardize_images(images: np.ndarray) -> np.ndarray:
    centered = images - images.mean((1, 2), keepdims=True)
    return centered / np.sqrt(np.square(centered).mean((1, 2), keepdims=True) + 1e-6)
