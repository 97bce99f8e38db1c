"""Apply a policy: per-image albumentations transforms, followed by batch transforms."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from cnnlab.augment.transforms import (
    BatchTransform,
    build_batch_transform,
    build_per_image_transform,
    is_batch_transform,
)
from cnnlab.core.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class BatchPipeline:
    """Batch transforms in sequence, each with an independent random stream."""

    transforms: list[BatchTransform]

    def __call__(self, images: Tensor, indices: np.ndarray, seed: int, epoch: int) -> Tensor:
        for stream, transform in enumerate(self.transforms):
            images = transform(images, indices, seed, epoch, stream)
        return images


@dataclass(frozen=True)
class Policy:
    """An image's augmentation depends on the seed, the epoch and its index, but not on its batch.

    An image with a negative index is not augmented.
    """

    transforms: list[Any]  # in the format of augment.policy

    @cached_property
    def per_image_transforms(self) -> list[Any]:
        """The entries before the trailing batch transforms."""
        entries = list(self.transforms)
        while entries and is_batch_transform(entries[-1]):
            entries.pop()
        return entries

    @cached_property
    def batch_transform(self) -> BatchPipeline | None:
        """Applies all batch transforms, to float images with shape (N, C, H, W)."""
        entries = self.transforms[len(self.per_image_transforms) :]
        return BatchPipeline([*map(build_batch_transform, entries)]) if entries else None

    @cached_property
    def per_image_pipeline(self) -> Any:
        import albumentations  # lazy, because the import takes seconds
        import cv2

        cv2.setNumThreads(0)  # the other cores train other seeds
        return albumentations.Compose([*map(build_per_image_transform, self.per_image_transforms)])

    def __call__(
        self, images: np.ndarray, indices: np.ndarray, seed: int, epoch: int
    ) -> np.ndarray:
        """Apply all transforms to uint8 images with shape (N, H, W, C)."""
        augmented = self.apply_per_image(images, indices, seed, epoch)
        if not self.batch_transform:
            return augmented
        import torch

        batch = torch.from_numpy(np.array(augmented)).permute(0, 3, 1, 2).float()
        batch = self.batch_transform(batch, indices, seed, epoch)
        return batch.round().byte().permute(0, 2, 3, 1).numpy()

    def apply_per_image(self, images: Any, indices: np.ndarray, seed: int, epoch: int) -> Any:
        if not self.per_image_transforms:
            return images
        augmented, pipeline = np.array(images), self.per_image_pipeline
        for row in np.flatnonzero(indices >= 0):
            seed_sequence = np.random.SeedSequence([seed, epoch, indices[row]])
            image_seed = int(seed_sequence.generate_state(1, np.uint64)[0])
            # Compose's `set_random_seed` would give every transform the same draws.
            for stream, transform in enumerate(pipeline.transforms, image_seed):
                transform.set_random_state(np.random.default_rng(stream), Random(stream))
            augmented[row] = apply_transform(pipeline, images[row])
        return augmented


def apply_transform(transform: Any, image: np.ndarray) -> np.ndarray:
    try:
        result = np.atleast_3d(transform(image=np.array(image))["image"])
    except Exception as error:  # the transforms have no common exception type
        raise UserError(
            f"augment.policy fails on an image of shape {image.shape}: {error}"
        ) from None
    if result.shape != image.shape or result.dtype != np.uint8:
        raise UserError(
            f"augment.policy converts a uint8 image of shape {image.shape} to {result.dtype} "
            f"{result.shape}, but must preserve dtype and shape in every branch. Resize and "
            "scale in preprocess."
        )
    return result
