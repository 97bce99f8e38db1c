"""Undo the edits between two decoded images: the crop, the resize and the change of tone."""

import cv2
import numpy as np

from cnnlab.preprocess.matching.alignment import align_images
from cnnlab.preprocess.matching.geometry import FULL_BOX, compute_centers
from cnnlab.preprocess.resize import convert_channels

MIN_SIZE, REFINEMENT_SIZE, MAX_SIZE = 16, 192, 1024
MARGIN = 2  # in pixels; resampling filters differ at the border
LUMA_WEIGHTS = {1: np.ones(1), 3: np.array([0.299, 0.587, 0.114])}  # by channel count
TONE_SAMPLE_COUNT = 2048
# The powers of a value's offset from mid-gray. The penalties are the weights of a prior for the
# identity curve, so that the few pixels of a defect cannot bend the curve.
TONE_BASIS = np.vander(np.linspace(-1, 1, 256, dtype="f4"), 3, increasing=True)
TONE_PENALTIES = np.diag([1e-6, 1e-5, 2e-3])


def register_images(
    source: np.ndarray, target: np.ndarray, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the region that both images show, with equal tones, at the lower resolution.

    `box` estimates the target's position in the source. A change of tone biases that estimate, so
    it is refined after the tones are matched.
    """
    first, second, overlap = warp_overlap(source, target, box, REFINEMENT_SIZE)
    first, second = (convert_channels(image, 1)[..., 0] for image in match_tones(first, second))
    grid_size = min(REFINEMENT_SIZE // 2, *first.shape)
    correction = align_images(first[None], second[None], FULL_BOX[None], grid_size, 3).boxes[0]
    sides = (FULL_BOX - overlap[:, :1]) / np.diff(overlap)  # the target's, relative to the overlap
    box = interpolate_box(box, interpolate_box(overlap, interpolate_box(correction, sides)))
    return match_tones(*warp_overlap(source, target, box, MAX_SIZE)[:2])


def interpolate_box(box: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    return box[:, :1] + fractions * np.diff(box)


def warp_overlap(
    source: np.ndarray, target: np.ndarray, box: np.ndarray, max_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the common region of `source`, that of `target`, and its box in `target`."""
    extents = box[:, 1] - box[:, 0]
    shape = np.minimum(target.shape[:2], np.rint(source.shape[:2] * extents))
    shape = np.maximum(shape * min(1, max_size / shape.max()), MIN_SIZE).astype(int)
    source_shape = np.minimum(source.shape[:2], np.rint(shape / extents)).astype(int)

    (y_scale, x_scale), (y, x) = extents * source_shape / shape, box[:, 0] * source_shape - 0.5
    matrix = np.array([[x_scale, 0, x + x_scale / 2], [0, y_scale, y + y_scale / 2]])
    warped = cv2.warpAffine(
        resize_area(source, source_shape),
        matrix,
        shape[::-1].tolist(),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    centers = [compute_centers(*axis) for axis in zip(box, shape, strict=True)]
    bounds = np.add([np.searchsorted(axis, [0, 1]) for axis in centers], [MARGIN, -MARGIN])
    region = slice(*bounds[0]), slice(*bounds[1])
    overlap = (bounds / shape[:, None]).astype(np.float32)
    return np.atleast_3d(warped)[region], resize_area(target, shape)[region], overlap


def resize_area(image: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.resize(image, shape[::-1].tolist(), interpolation=cv2.INTER_AREA))


def match_tones(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply a tone curve to one of two registered images. Clipping has no inverse, so try both."""
    height, width, _ = first.shape
    samples = np.random.default_rng(0).integers((height, width), size=(TONE_SAMPLE_COUNT, 2)).T
    first_pixels, second_pixels = first[*samples], second[*samples]
    first_curve, first_error = fit_tone_curve(first_pixels, second_pixels)
    second_curve, second_error = fit_tone_curve(second_pixels, first_pixels)
    if first_error <= second_error:
        return np.atleast_3d(cv2.LUT(first, first_curve)), second
    return first, np.atleast_3d(cv2.LUT(second, second_curve))


def fit_tone_curve(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit a clipped quadratic which, applied to each channel of `source`, gives `target`'s luma.

    Return its lookup table and its relative squared error. The shapes are (pixels, channels).
    """
    weights, expected = LUMA_WEIGHTS[source.shape[1]], target @ LUMA_WEIGHTS[target.shape[1]]
    coefficients, curve = np.zeros(3), np.arange(256.0)
    residuals = expected - source @ weights
    for _ in range(4):
        derivatives = TONE_BASIS * ((curve >= 0) & (curve <= 255))[:, None]
        jacobian = derivatives.T.take(source, axis=1) @ weights
        hessian = jacobian @ jacobian.T / len(source) + TONE_PENALTIES
        gradient = jacobian @ residuals / len(source) - TONE_PENALTIES @ coefficients
        coefficients += np.linalg.solve(hessian, gradient)
        curve = np.arange(256) + TONE_BASIS @ coefficients
        residuals = expected - curve.clip(0, 255)[source] @ weights
    error = np.square(residuals).mean() / (expected.var() + 1)
    return np.rint(curve.clip(0, 255)).astype(np.uint8), float(error)
