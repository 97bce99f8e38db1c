"""The affine transform of Keras's ImageDataGenerator.

The Affine transform of albumentations cannot reproduce its parameter distribution.
"""

import math
from typing import Any

import cv2
import numpy as np
from albumentations import ImageOnlyTransform


class KerasAffine(ImageOnlyTransform):
    """Rotate by up to `rotation` degrees, shift by up to `shift` of the size, zoom by 1 ± `zoom`.

    Shift and zoom are sampled per axis. They map output to input coordinates, so a zoom above 1
    shrinks the subject. The border is replicated.
    """

    def __init__(
        self, rotation: float = 0, shift: float = 0, zoom: float = 0, p: float = 1
    ) -> None:
        if not (0 <= rotation <= 180 and 0 <= shift <= 1 and 0 <= zoom < 1):
            raise ValueError("rotation must be in [0, 180], shift in [0, 1] and zoom in [0, 1).")
        super().__init__(p=p)
        self.rotation, self.shift, self.zoom = rotation, shift, zoom

    def get_params(self) -> dict[str, Any]:
        samples = [self.py_random.uniform(-1, 1) for _ in range(5)]
        return {
            "angle": math.radians(self.rotation * samples[0]),
            "shifts": self.shift * np.array(samples[1:3]),
            "zooms": 1 + self.zoom * np.array(samples[3:]),
        }

    def apply(
        self, image: np.ndarray, angle: float, shifts: np.ndarray, zooms: np.ndarray, **_: Any
    ) -> np.ndarray:
        size = np.array(image.shape[1::-1])  # width and height
        center, cos, sin = (size - 1) / 2, math.cos(angle), math.sin(angle)
        rotation = np.array([[cos, -sin], [sin, cos]])
        translation = center + rotation @ (shifts * size - zooms * center)
        matrix = np.column_stack([rotation * zooms, translation])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(image, matrix, size.tolist(), None, flags, cv2.BORDER_REPLICATE)
        return warped.reshape(image.shape)
