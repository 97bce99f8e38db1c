"""Decide whether edits explain the residual between two decoded images."""

from typing import NamedTuple

import cv2
import numpy as np

from cnnlab.preprocess.matching.registration import register_images
from cnnlab.preprocess.resize import convert_channels, resize_image

MIN_SIZE = 12  # in pixels; smaller images are too often similar by chance

# All levels are 8-bit. The luma residual is tolerated up to the sum of three terms.
BASE_TOLERANCE = 14
EDGE_TOLERANCE = 0.15  # times the local contrast, since resampling changes edges
NOISE_TOLERANCE = 6  # times the RMS residual, since compression noise affects the whole image
MAX_NOISE = 13  # JPEG quality 10 gives an RMS residual of up to 10
MAX_CHROMA_RESIDUAL = 25
MAX_GRAY_CHROMA = 3

TILE_SIZE = 16
MIN_NOISE_VARIANCE = 0.1  # of a tile's high frequencies; rounding alone gives 0.06
MIN_RESIDUAL_VARIANCE = 0.3


class Comparison(NamedTuple):
    is_copy: bool
    max_residual: float


def compare_images(
    source: np.ndarray, target: np.ndarray, box: np.ndarray, has_lookalikes: bool
) -> Comparison:
    """`target` has the orientation of `source`, and shows approximately its `box`.

    Compression can resemble sensor noise, so noise separates a pair only if it could be from a
    fixed camera: it `has_lookalikes`, and the sizes are equal.
    """
    if min(*source.shape[:2], *target.shape[:2]) < MIN_SIZE:
        return Comparison(False, np.inf)
    images = register_images(reduce_channels(source), reduce_channels(target), box)
    lumas = [convert_channels(image, 1)[..., 0].astype(np.float32) for image in images]
    first, second = (cv2.GaussianBlur(luma, (5, 5), 1) for luma in lumas)
    is_same_size = sorted(source.shape[:2]) == sorted(target.shape[:2])
    details = lumas[0] - first, lumas[1] - second
    noise, max_residual = measure_residual(first, second)
    is_distinct = (
        noise > MAX_NOISE
        or max_residual > BASE_TOLERANCE + NOISE_TOLERANCE * noise  # a scratch, or another word
        or has_color_difference(*images)
        or (has_lookalikes and is_same_size and has_independent_noise(*details))
    )
    # Downscaling averages the residual, which would make a small copy close to every lookalike.
    max_area = max(image[..., 0].size for image in (source, target))
    return Comparison(not is_distinct, max_residual * np.sqrt(max_area / first.size))


def reduce_channels(image: np.ndarray) -> np.ndarray:
    """Return one channel for a grayscale image that was saved as RGB."""
    samples = image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1]
    return convert_channels(image, 1) if np.ptp(samples, axis=2).max() <= MAX_GRAY_CHROMA else image


def measure_residual(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the RMS residual, and the maximum residual that resampling does not explain."""
    residual = np.abs(first - second)
    contrast = np.minimum(compute_local_contrast(first), compute_local_contrast(second))
    # Weighted, because a flat background has no compression noise.
    noise = np.sqrt(np.average(np.square(residual), weights=contrast + 1))
    return noise, (residual - EDGE_TOLERANCE * contrast).max()


def has_independent_noise(first: np.ndarray, second: np.ndarray) -> bool:
    """Detect two exposures of one scene, from the smoothest tiles of their high frequencies.

    A copy inherits the noise of its original, or loses it. Exposures have equally strong noise.
    On a plain background it is uncorrelated. On a texture, it gives a residual that is uniform,
    whereas that of an edit is concentrated at edges.
    """
    products = first * first, second * second, first * second
    moments = np.array([average_tiles(product).ravel() for product in products])
    moments = moments[:, moments[:2].min(0) > MIN_NOISE_VARIANCE]
    if (tile_count := moments.shape[1]) < 4:
        return False
    first_variance, second_variance, covariance = moments[:, moments[:2].sum(0).argsort()]
    smooth, textured = slice(tile_count // 4 + 1), slice(tile_count // 2, None)
    residual_variance = first_variance + second_variance - 2 * covariance
    if (smooth_variance := np.median(residual_variance[smooth])) < MIN_RESIDUAL_VARIANCE:
        return False
    variance_ratio = np.exp(abs(np.median(np.log(first_variance / second_variance)[smooth])))
    correlation = np.median((covariance / np.sqrt(first_variance * second_variance))[smooth])
    uniformity = smooth_variance / max(np.median(residual_variance[textured]), 1e-6)
    is_uncorrelated = variance_ratio < 2 and correlation < 0.25
    is_uniform = variance_ratio < 1.2 and correlation < 0.9 and uniformity > 0.6
    return bool(is_uncorrelated or is_uniform)


def has_color_difference(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare chroma at a low resolution, as JPEG stores it. Grayscale matches any color."""
    if min(first.shape[2], second.shape[2]) == 1:
        return False
    height, width = (-(-length // TILE_SIZE) for length in first.shape[:2])
    reduced = [resize_image(image, height, width, "smooth") for image in (first, second)]
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)[..., 1:] for image in reduced)
    return cv2.norm(first, second, cv2.NORM_INF) > MAX_CHROMA_RESIDUAL


def compute_local_contrast(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))


def average_tiles(image: np.ndarray) -> np.ndarray:
    center = TILE_SIZE // 2
    return cv2.blur(image, (TILE_SIZE, TILE_SIZE))[center::TILE_SIZE, center::TILE_SIZE]
