"""Load the batches of an epoch. They are a function of the seed and the epoch only."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cnnlab.models.device import copy_to_device
from cnnlab.models.heads import apply_dihedral_transform
from cnnlab.models.model import Model
from cnnlab.preprocess.dataset import ArrayView
from cnnlab.train.executors.distributed import Ranks
from cnnlab.train.job import Job

Batch = tuple[Tensor, Tensor]  # images and targets
MAX_DEVICE_MEMORY_FRACTION = 0.25  # of the free memory
UPLOAD_BYTES = 2**26


class Chunk(NamedTuple):
    """One batch, or consecutive batches that are gathered and normalized together."""

    indices: np.ndarray  # into Objective.images
    targets: np.ndarray
    batch_sizes: list[int] | None = None  # None for a single batch
    # Each image's index in the augmentation's random stream, or -1 for none. Defaults to `indices`.
    augmentation_indices: np.ndarray | None = None
    is_fixed: bool = False  # whether the augmentation is the same in every epoch
    dihedral_indices: list[int] | None = None


def compute_batch_sizes(sample_count: int, batch_size: int) -> list[int]:
    """A remainder of one joins the previous batch, because batch norm cannot train on one image."""
    full_count, remainder = divmod(sample_count, batch_size)
    if remainder == 1 and full_count:
        return [batch_size] * (full_count - 1) + [batch_size + 1]
    return [batch_size] * full_count + [remainder] * (remainder > 0)


class DeviceDataset:
    """Images in the memory of the training device."""

    def __init__(self, images: ArrayView, device: torch.device) -> None:
        first = torch.from_numpy(images[0])
        self.images = first.new_empty(len(images), *first.shape, device=device)
        step = max(1, UPLOAD_BYTES // first.nbytes)
        for start in range(0, len(images), step):
            self.images[start : start + step] = torch.from_numpy(images[start : start + step])

    def __getitem__(self, indices: np.ndarray) -> Tensor:
        return self.images[copy_to_device(indices, self.images.device)]


ImageSource = ArrayView | DeviceDataset


def stage_images(images: ArrayView, job: Job) -> ImageSource:
    """Images that do not fit on the GPU, or that albumentations transforms, stream from disk."""
    if job.device.type != "cuda" or job.policy.per_image_transforms:
        return images
    free_bytes, _ = torch.cuda.mem_get_info(job.device)
    fits = len(images) * images[0].nbytes < MAX_DEVICE_MEMORY_FRACTION * free_bytes
    return DeviceDataset(images, job.device) if fits else images


def load_batches(
    chunk: Chunk, source: ImageSource, model: Model, job: Job, seed: int, epoch: int
) -> Iterator[Batch]:
    """Under torchrun, a rank gets its shard of the images, and all targets."""
    all_targets = copy_to_device(chunk.targets, model.device)
    targets = all_targets.split(chunk.batch_sizes or len(all_targets))
    if chunk.augmentation_indices is None:
        chunk = chunk._replace(augmentation_indices=chunk.indices)
    if job.ranks.world_size > 1:
        chunk = select_rank_shard(chunk, job.ranks)
    assert chunk.augmentation_indices is not None
    random_key = chunk.augmentation_indices, seed, 0 if chunk.is_fixed else epoch
    images = model.prepare_batch(job.policy.apply_per_image(source[chunk.indices], *random_key))
    if job.policy.batch_transform and len(images):
        images = job.policy.batch_transform(images, *random_key)
    if chunk.dihedral_indices:
        images = apply_dihedral_transforms(images, chunk.dihedral_indices)
    batches = images.split(chunk.batch_sizes) if chunk.batch_sizes else [images]
    return zip(batches, targets, strict=True)


def apply_dihedral_transforms(images: Tensor, dihedral_indices: list[int]) -> Tensor:
    """Consecutive images with the same index are transformed in one call."""
    runs = [(index, len([*run])) for index, run in groupby(dihedral_indices)]
    parts = zip(images.split([length for _, length in runs]), runs, strict=True)
    return torch.cat([apply_dihedral_transform(part, index) for part, (index, _) in parts])


def select_rank_shard(chunk: Chunk, ranks: Ranks) -> Chunk:
    assert chunk.augmentation_indices is not None
    batches = np.split(np.arange(len(chunk.indices)), np.cumsum(chunk.batch_sizes or [])[:-1])
    shards = [batch[ranks.batch_slice] for batch in batches]
    rows, dihedral = np.concatenate(shards), chunk.dihedral_indices
    return chunk._replace(
        indices=chunk.indices[rows],
        batch_sizes=[*map(len, shards)],
        augmentation_indices=chunk.augmentation_indices[rows],
        dihedral_indices=dihedral and [dihedral[row] for row in rows],
    )
