"""Look at an image's content, where its name is not enough to tell the layout."""

import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image

MASK_FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM"]
PROBE_SIZE = 128, 128
MAX_MASK_COLORS = 32
MIN_BINARY_FRACTION = 0.9


def is_encoded_image(file: BinaryIO) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(file, formats=[*MASK_FORMATS, "AVIF"])
    except OSError, ValueError, Image.DecompressionBombError:
        return False
    return True


def has_mask_pixels(file: BinaryIO, tolerance: int) -> bool:
    """Whether the image has few colors, or is black and white within `tolerance` levels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=MASK_FORMATS)
            sample = image.resize(PROBE_SIZE, Image.Resampling.NEAREST)
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return False  # preprocess reports it
    pixels = np.asarray(sample).reshape(sample.width * sample.height, -1)
    if len(np.unique(pixels, axis=0)) <= MAX_MASK_COLORS:
        return True
    is_binary = (pixels <= tolerance) | (pixels >= 255 - tolerance)
    return pixels.dtype == np.uint8 and bool(is_binary.all(axis=1).mean() >= MIN_BINARY_FRACTION)
