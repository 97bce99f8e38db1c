"""Packed files, which store many images as one pixel array: MNIST's IDX and CSV formats."""

import gzip
import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import SourceFiles

IDX_IMAGES, IDX_LABELS = "images-idx3", "labels-idx1"  # substrings of the file names


def read_idx_dataset(files: SourceFiles, output_directory: Path) -> list[ManifestEntry]:
    entries: list[ManifestEntry] = []
    for path in copy_files(files.paths, output_directory):
        if IDX_IMAGES in path.name:
            labels = read_idx(path.with_name(path.name.replace(IDX_IMAGES, IDX_LABELS)))
            split = "train" if path.name.startswith("train") else "test"
            entries += create_entries(path, labels, split)
    return entries


def read_csv_dataset(files: SourceFiles, output_directory: Path) -> list[ManifestEntry]:
    return [
        entry
        for path in copy_files(files.paths, output_directory)
        for entry in create_entries(path, read_csv_rows(path)[:, -1], split="")
    ]


def copy_files(paths: list[Path], output_directory: Path) -> list[Path]:
    return [shutil.copyfile(path, output_directory / path.name) for path in paths]


def create_entries(path: Path, labels: np.ndarray, split: str) -> Iterator[ManifestEntry]:
    """An entry's path is FILE#INDEX."""
    for index, (image, label) in enumerate(zip(read_packed_file(path), labels, strict=True)):
        pixel_hash = hashlib.sha256(image.tobytes()).hexdigest()
        yield ManifestEntry(f"{path.name}#{index}", str(label), split, hash=pixel_hash)


def read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    axis_count = content[3]
    shape = np.frombuffer(content, ">u4", axis_count, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axis_count).reshape(shape)


def read_csv_rows(path: Path) -> np.ndarray:
    """A row has 28 x 28 pixels, followed by the label."""
    return np.loadtxt(path, np.uint8, delimiter=",")


# By a substring of the file name, since a manifest does not record the format.
PACKED_FILE_READERS = {
    ".csv": lambda path: read_csv_rows(path)[:, :-1].reshape(-1, 28, 28, 1),
    IDX_IMAGES: lambda path: read_idx(path)[..., None],
}


def read_packed_file(path: Path) -> np.ndarray:
    """Return an array of shape (images, height, width, channels)."""
    for substring, read_images in PACKED_FILE_READERS.items():
        if substring in path.name:
            return read_images(path)
    raise UserError(
        f"The format of {path.name} is unknown. "
        f"Its name in source.yaml must contain {' or '.join(PACKED_FILE_READERS)}."
    )


def read_packed_images(directory: Path, entry_paths: list[str]) -> Iterator[np.ndarray]:
    images_by_file: dict[str, np.ndarray] = {}
    for entry_path in entry_paths:
        file_name, _, index = entry_path.rpartition("#")
        if file_name not in images_by_file:
            images_by_file[file_name] = read_packed_file(directory / file_name)
        yield images_by_file[file_name][int(index)]
