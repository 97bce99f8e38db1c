"""Resize an image to a square. A method from an article uses the same library as the article."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from cnnlab.core.config import Fit, Resize

cv2.setNumThreads(0)  # the callers parallelize over images


def resize_to_square(image: np.ndarray, size: int, method: Resize, fit: Fit) -> np.ndarray:
    """`image` is uint8, with shape (height, width, channels)."""
    return FITS[fit](image, size, method)


def resize_image(image: np.ndarray, height: int, width: int, method: Resize) -> np.ndarray:
    return RESIZE_METHODS[method](image, height, width)


def convert_channels(image: np.ndarray, channels: int) -> np.ndarray:
    if image.shape[2] == channels:
        return image
    conversion = {1: cv2.COLOR_RGB2GRAY, 3: cv2.COLOR_GRAY2RGB}[channels]
    return np.atleast_3d(cv2.cvtColor(image, conversion))


def stretch_to_square(image: np.ndarray, size: int, method: Resize) -> np.ndarray:
    return resize_image(image, size, size, method)


def crop_to_square(image: np.ndarray, size: int, method: Resize) -> np.ndarray:
    crop_size = min(image.shape[:2])
    return resize_image(crop_center(image, crop_size, crop_size), size, size, method)


def pad_to_square(image: np.ndarray, size: int, method: Resize) -> np.ndarray:
    """Keep the aspect ratio, and pad with black."""
    max_length = max(image.shape[:2])
    height, width = (max(1, round(length * size / max_length)) for length in image.shape[:2])
    square = np.zeros((size, size, image.shape[2]), np.uint8)
    crop_center(square, height, width)[:] = resize_image(image, height, width, method)
    return square


def center_foreground(image: np.ndarray, size: int, method: Resize) -> np.ndarray:
    """Pad to a square, and translate the foreground's center of mass to its center.

    The foreground is whatever differs from the background, which is the median color.
    """
    length, background = max(image.shape[:2]), np.median(image[::4, ::4], (0, 1))
    moments = cv2.moments(np.abs(image - background.astype(np.int16)).max(2))
    x, y = ((length - 1) / 2 - moments[name] / max(1, moments["m00"]) for name in ("m10", "m01"))
    translation = np.array([[1, 0, x], [0, 1, y]])
    centered = cv2.warpAffine(image, translation, (length, length), borderValue=background.tolist())
    return resize_image(np.atleast_3d(centered), size, size, method)


def crop_center(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return a view of `image`."""
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[top : top + height, left : left + width]


def resize_bilinear(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.atleast_3d(cv2.resize(image, (width, height)))


def resize_smooth(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Halve repeatedly: bilinear interpolation skips no pixel up to a factor of two."""
    while image.shape[0] > 2 * height or image.shape[1] > 2 * width:
        half_size = max(width, (image.shape[1] + 1) // 2), max(height, (image.shape[0] + 1) // 2)
        image = cv2.resize(image, half_size)
    return resize_bilinear(image, height, width)


def resize_antialiased(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """As torchvision's Resize on floats. Rounding to uint8 changes a value by at most 1/510."""
    import torch
    from torchvision.transforms.v2 import functional

    tensor = torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)
    return functional.resize_image(tensor, [height, width]).round().byte().permute(1, 2, 0).numpy()


def resize_nearest(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """As Keras's load_img."""
    pil_image = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.atleast_3d(np.asarray(pil_image.resize((width, height), Image.Resampling.NEAREST)))


FITS: dict[Fit, Callable[[np.ndarray, int, Resize], np.ndarray]] = {
    "stretch": stretch_to_square,
    "crop": crop_to_square,
    "pad": pad_to_square,
    "ink": center_foreground,
}
RESIZE_METHODS: dict[Resize, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "smooth": resize_smooth,
    "bilinear": resize_bilinear,
    "antialiased": resize_antialiased,
    "nearest": resize_nearest,
}
