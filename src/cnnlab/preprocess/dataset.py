"""A preprocessed dataset: a memory-mapped uint8 array, with labels, splits and metadata."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from cnnlab.core.config import DatasetSplit, Fit, Resize
from cnnlab.core.files import read_json
from cnnlab.core.schema import Schema

SPLIT_CODES = {split: code for code, split in enumerate(get_args(DatasetSplit))}
UNUSED_SPLIT_CODE = -1
MAX_RESIDENT_BYTES = 2**28


class Inputs(Schema):
    """How an image file is converted to a model's input, and the names of the model's outputs."""

    classes: list[str]
    channels: int
    size: int
    resize: Resize
    fit: Fit = "stretch"
    white: int = 65_535  # the 16-bit grayscale value that is mapped to 255
    offset: list[float]  # input = (pixel - offset) / divisor, per channel
    divisor: list[float]


class DatasetMetadata(Schema):
    inputs: list[Inputs]  # per fold, since the scaling is fitted on each fold's training split
    images_digest: str
    digest: str  # of the images, labels, splits and scaling
    test_digest: str  # of the test images before resizing, so that sizes can be compared
    held_out: list[str] = []  # the identities that are not in the training split


class ArrayView:
    """A subset of the rows of a .npy file, which are read when indexed."""

    def __init__(self, path: Path, indices: np.ndarray) -> None:
        self.path, self.indices = path, indices
        self._memmap = np.load(path, mmap_mode="r")

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> np.ndarray:
        rows = np.array(self._memmap[self.indices[index]])
        if self._memmap.nbytes > MAX_RESIDENT_BYTES:  # remap, to release the resident pages
            self._memmap = np.load(self.path, mmap_mode="r")
        return rows

    def select(self, index: np.ndarray) -> ArrayView:
        return ArrayView(self.path, self.indices[index])


@dataclass(frozen=True)
class Dataset:
    directory: Path
    fold: int = 0
    features: Path | None = None  # a frozen backbone's cached features, which replace the images

    @cached_property
    def metadata(self) -> DatasetMetadata:
        return DatasetMetadata.model_validate(read_json(self.directory / "dataset.json"))

    @property
    def inputs(self) -> Inputs:
        return self.metadata.inputs[self.fold]

    @property
    def folds(self) -> list[Self]:
        return [replace(self, fold=fold) for fold in range(len(self.metadata.inputs))]

    def get_indices(self, split: DatasetSplit | None = None) -> np.ndarray:
        """Return the row indices of `split`, or of all rows."""
        codes = np.load(self.directory / "splits.npy")[self.fold]
        return np.flatnonzero(codes == SPLIT_CODES[split]) if split else np.arange(len(codes))

    def count_images(self, split: DatasetSplit) -> int:
        return len(self.get_indices(split))

    def get_images(self, split: DatasetSplit | None = None) -> ArrayView:
        """Each image has shape (height, width, channels)."""
        return ArrayView(self.features or self.directory / "images.npy", self.get_indices(split))

    def get_labels(self, split: DatasetSplit) -> np.ndarray:
        return np.load(self.directory / "labels.npy")[self.get_indices(split)]

    @cached_property
    def label_names(self) -> list[str]:
        """Indexed by label: the training classes, followed by the held-out identities."""
        return self.inputs.classes + self.metadata.held_out

    def get_groups(self, split: DatasetSplit) -> np.ndarray | None:
        """Each image's sampling unit, or None if all images are independent."""
        path = self.directory / "groups.npy"
        return np.load(path)[self.get_indices(split)] if path.exists() else None

    def get_cluster_ids(self, split: DatasetSplit) -> np.ndarray | None:
        """The sampling units of `split` in all folds, in the order of the predictions."""
        groups = [ids for fold in self.folds if (ids := fold.get_groups(split)) is not None]
        return np.concatenate(groups) if groups else None

    def get_paths(self, split: DatasetSplit) -> list[str]:
        paths = read_json(self.directory / "paths.json")
        return [paths[index] for index in self.get_indices(split)]
