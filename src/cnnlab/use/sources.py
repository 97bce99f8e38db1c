"""List and read the images that a user passes to a model."""

import os
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnnlab.core.errors import UserError
from cnnlab.core.parallel import map_in_threads
from cnnlab.download.file_listing import MAX_FILE_BYTES, check_limits, list_directory_members
from cnnlab.download.file_types import UNSUPPORTED_IMAGE_SUFFIXES, get_suffix, is_hidden, is_image
from cnnlab.preprocess.dataset import Inputs
from cnnlab.preprocess.decode import UnreadableImageError, raise_on_memory_error
from cnnlab.use.prepare import prepare

PathArgument = str | os.PathLike[str]
Source = PathArgument | bytes  # a file, a directory, or the content of a file
Sources = Source | Iterable[Source]
UNKNOWN_LABEL = "unknown"
BATCH_SIZE = 64


class Batch(NamedTuple):
    paths: list[str]  # an empty string for a file that was passed as bytes
    problems: list[str]  # an empty string for a readable file
    images: np.ndarray  # of the readable files only

    @property
    def readable_indices(self) -> list[int]:
        return [index for index, problem in enumerate(self.problems) if not problem]


def read_batches(files: list[Path | bytes], inputs: Inputs) -> Iterator[Batch]:
    def read_image(file: Path | bytes) -> tuple[str, str, np.ndarray | None]:
        path = str(file) if isinstance(file, Path) else ""
        try:
            with raise_on_memory_error(path or "an image"):
                return path, "", prepare(read_content(file), inputs)
        except (UnreadableImageError, OSError) as error:
            return path, str(error), None

    for results in batched(map_in_threads(read_image, files), BATCH_SIZE):  # noqa: B911
        paths, problems, images = zip(*results, strict=True)
        readable_images = np.array([image for image in images if image is not None])
        yield Batch(list(paths), list(problems), readable_images)


def raise_if_unreadable(unreadable_count: int) -> None:
    if unreadable_count:
        raise UserError(
            f"Could not read {unreadable_count:,} of the files. The column `problem` has the cause."
        )


def read_content(file: Path | bytes) -> bytes:
    if isinstance(file, bytes):
        return file
    if not file.is_file():
        raise UnreadableImageError("a link that cannot be followed, or no plain file")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UnreadableImageError(f"over {MAX_FILE_BYTES / 1e9:g} GB, the limit for one file")
    return file.read_bytes()


def list_files(sources: Sources) -> list[Path | bytes]:
    """Expand each directory in `sources` to its image files."""
    files: list[Path | bytes] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | bytes) else sources:
        if isinstance(source, bytes):
            files.append(source)
        elif (path := parse_path(source)).is_file():
            files.append(path)
        else:
            files += list_image_files(path)
    return files


def parse_path(argument: PathArgument) -> Path:
    if argument == "":  # Path would interpret it as the working directory
        raise UserError("A path is empty. Specify a file or a directory.")
    check_limits(Path(), str(argument), 1)
    return Path(argument)


def list_image_files(directory: Path) -> list[Path]:
    """List image files recursively. Unsupported formats are included, so that they are reported."""
    if not directory.is_dir():
        raise UserError(f"There is no file or directory {directory}. Check the path.")
    image_files = [
        directory / name
        for name, *_ in list_directory_members(directory)
        if is_image(name)
        or (get_suffix(name) in UNSUPPORTED_IMAGE_SUFFIXES and not is_hidden(name))
    ]
    if not image_files:
        raise UserError(f"{directory} contains no images. Specify image files or their directory.")
    return image_files
