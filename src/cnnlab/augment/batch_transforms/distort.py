"""A random affine transform of a batch in one call, on the training device.

Per image, a call to albumentations costs more than training a small network, and stalls a GPU.
"""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from cnnlab.core.schema import Schema
from cnnlab.models.device import copy_to_device

COMPONENT_COUNT = 7  # the rotation; and shear, scale and shift along each axis


class Distort(Schema):
    """Each component is uniform within its limit, and is applied with probability `each`."""

    rotation: float = Field(default=0, ge=0, le=180)
    shear: float = Field(default=0, ge=0, lt=1)
    scale: float = Field(default=0, ge=0, lt=1)
    shift: float = Field(default=0, ge=0, le=1)
    each: float = Field(default=1, ge=0, le=1)

    def __call__(
        self, images: Tensor, indices: np.ndarray, seed: int, epoch: int, stream: int = 0
    ) -> Tensor:
        samples = sample_uniform(indices, seed, epoch, 2 * COMPONENT_COUNT, stream)
        magnitudes, gates = np.split(samples, 2, axis=1)
        is_applied = (gates < self.each) & (indices[:, None] >= 0)
        return warp_affine(images, self.compute_matrices((2 * magnitudes - 1) * is_applied))

    def compute_matrices(self, components: np.ndarray) -> np.ndarray:
        """The inverses of scale, shear, rotation and shift, in that order, for `warp_affine`."""
        angle = math.radians(self.rotation) * components[:, 0]
        shear_x, shear_y = self.shear * components.T[1:3]
        scale_x, scale_y = 1 + self.scale * components.T[3:5]
        x, y = 2 * self.shift * components.T[5:]
        cos, sin = np.cos(angle), np.sin(angle)
        # In closed form, because NumPy inverts and multiplies small matrices one at a time.
        a, b = (cos - sin * shear_y) * scale_x, (cos * shear_x - sin) * scale_y
        c, d = (sin + cos * shear_y) * scale_x, (sin * shear_x + cos) * scale_y
        inverse = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)
        return inverse.transpose(2, 0, 1)


def warp_affine(images: Tensor, matrices: np.ndarray) -> Tensor:
    """`matrices` map output to input coordinates in [-1, 1]. The border is replicated."""
    # The same grid as `affine_grid`, which is slower than the sampling itself.
    device_matrices = copy_to_device(matrices.astype(np.float32), images.device)
    x_weights, y_weights, offset = device_matrices[..., None, None].unbind(2)
    y, x = (torch.linspace(-1, 1, n, device=images.device) * (n - 1) / n for n in images.shape[2:])
    grid = (x_weights * x + y_weights * y[:, None]).add_(offset).permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def sample_uniform(
    indices: np.ndarray, seed: int, epoch: int, count: int, stream: int = 0
) -> np.ndarray:
    """`count` uniform numbers in [0, 1] per index. Different values of `stream` are independent.

    The generator is SplitMix64, because NumPy's cannot jump to many offsets in one call.
    """
    initial_states = np.random.SeedSequence([seed, epoch]).generate_state(stream + 1, np.uint64)
    offsets = (indices[:, None] * count + np.arange(count)).astype(np.uint64)
    bits = initial_states[stream] + offsets * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return (bits ^ bits >> 31) / 2.0**64
