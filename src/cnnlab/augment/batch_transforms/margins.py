"""The augmentation of Byerly, Kalganova and Dear 2021, for light strokes on a dark background.

Lengths are the paper's at 28 px, and scale with the image. The three warps share one resampling.
"""

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from cnnlab.augment.batch_transforms.distort import sample_uniform, warp_affine
from cnnlab.core.schema import Schema

REFERENCE_SIZE, PATCH_SIZE = 28, 4


class WithinMargins(Schema):
    """Rotate with probability 0.5, shift within the margins, narrow, and erase a square patch."""

    def __call__(
        self, images: Tensor, indices: np.ndarray, seed: int, epoch: int, stream: int = 0
    ) -> Tensor:
        samples = sample_uniform(indices, seed, epoch, 7, stream)
        rotation, shift_x, shift_y, narrowing = np.clip(0.33 * ndtri(samples[:, :4]), -1, 1).T
        background = images.amin((1, 2, 3), keepdim=True)
        columns, rows = ((images > background).any((1, axis)).cpu().numpy() for axis in (2, 3))
        shifts = np.stack([compute_shifts(columns, shift_x), compute_shifts(rows, shift_y)], 1)

        angle = np.radians(30 * rotation) * (samples[:, 4] < 0.5)
        cos, sin = np.cos(angle), np.sin(angle)
        inverse_rotation = np.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2)
        scale_x = 1 - (np.floor(7 * np.abs(narrowing)) + 1) / REFERENCE_SIZE
        inverse_scale = np.stack([1 / scale_x, np.ones(len(images))], 1)[:, None]
        linear, translation = (
            inverse_rotation * inverse_scale,
            -inverse_rotation @ shifts[..., None],
        )
        warped = warp_affine(images, np.concatenate([linear, translation], 2))

        corners = PATCH_SIZE + np.floor(19 * samples[:, 5:, None])
        coordinates = (np.arange(images.shape[2]) + 0.5) * REFERENCE_SIZE / images.shape[2]
        in_patch = torch.from_numpy((corners <= coordinates) & (coordinates < corners + PATCH_SIZE))
        is_erased = (in_patch[:, :1, :, None] & in_patch[:, 1:, None, :]).to(images.device)
        is_augmented = torch.from_numpy(indices >= 0).view(-1, 1, 1, 1).to(images.device)
        return torch.where(is_augmented, torch.where(is_erased, background, warped), images)


def compute_shifts(has_foreground: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Signed `fractions` of the margins along one axis, truncated to pixels, in grid units."""
    margins = np.where(fractions < 0, has_foreground.argmax(1), has_foreground[:, ::-1].argmax(1))
    return 2 * np.trunc(fractions * margins) / has_foreground.shape[1]
