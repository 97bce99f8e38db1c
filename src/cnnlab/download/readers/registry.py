"""The reader for each `format` of source.yaml."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.archives import read_image_archives
from cnnlab.download.readers.base import SourceFiles
from cnnlab.download.readers.mnist import read_csv_dataset, read_idx_dataset
from cnnlab.download.readers.omniglot import read_omniglot


@dataclass(frozen=True, kw_only=True)
class ReaderSpec:
    read: Callable[[SourceFiles, Path], list[ManifestEntry]]  # (files, output_directory)
    packed: bool = False  # the images are rows of pixel arrays, not encoded files


READERS = {
    "idx": ReaderSpec(read=read_idx_dataset, packed=True),
    "digits_csv": ReaderSpec(read=read_csv_dataset, packed=True),
    "images": ReaderSpec(read=read_image_archives),
    "omniglot": ReaderSpec(read=read_omniglot),
}
