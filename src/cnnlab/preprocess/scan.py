"""Decode each image once, to resize it and to compute the statistics for the audit."""

import hashlib
import math
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from cnnlab.core.arrays import open_row_writer
from cnnlab.core.config import Preprocess
from cnnlab.core.errors import UserError
from cnnlab.core.parallel import map_in_threads
from cnnlab.download.manifest import Download
from cnnlab.download.readers.mnist import read_packed_images
from cnnlab.preprocess.decode import (
    MAX_WHITE_LEVEL,
    MIN_DRAFT_SIZE,
    UnreadableImageError,
    decode_image,
    infer_white_level,
    raise_on_memory_error,
)
from cnnlab.preprocess.matching.previews import PREVIEW_SIZE, create_preview
from cnnlab.preprocess.resize import convert_channels, resize_to_square
from cnnlab.preprocess.thumbnails import THUMBNAIL_SHAPE, create_thumbnail

FLAT_RANGE = 16  # an image whose values span less than this, of 255 levels, is flat


class FileLocation(NamedTuple):
    """The fields are columns of the manifest."""

    path: str
    hash: str
    offset: int
    size: int


class ImageStats(NamedTuple):
    pixel_hash: str = ""  # before resizing
    resized_hash: str = ""
    preview_hash: str = ""
    area: int = 0
    has_color: bool = False
    is_flat: bool = False
    peak: int = 0  # see DecodedImage
    error: str = ""


class ScannedImage(NamedTuple):
    stats: ImageStats
    resized: np.ndarray | None = None
    thumbnail: np.ndarray | None = None
    preview: np.ndarray | None = None


@dataclass(frozen=True)
class Scan:
    images: pd.DataFrame  # the manifest's used rows and their ImageStats, in array order
    excluded_files: pd.DataFrame  # the manifest's other rows
    white_level: int  # see Inputs.white
    # None for packed images, in which near duplicates are not searched.
    thumbnails_path: Path | None
    previews_path: Path | None
    scanner: FileScanner | None

    def delete_temporary_files(self) -> None:
        for path in filter(None, [self.thumbnails_path, self.previews_path]):
            path.unlink()


def scan_images(
    download: Download, config: Preprocess, images_path: Path, white_level: int = MAX_WHITE_LEVEL
) -> Scan:
    """Write one row to `images_path` per used file. The row of an unreadable file is zeros."""
    manifest, origin = download.read_manifest(), download.read_origin()
    rows = manifest[manifest["status"] == "used"]
    shape = (config.size, config.size, 1 if origin.packed else 3)
    check_disk_space(images_path.parent, len(rows), shape)
    arrays: dict[Path, tuple[int, ...]] = {images_path: shape}  # in the order of ScannedImage
    if origin.packed:
        scanner = thumbnails_path = previews_path = None
        results = scan_packed_images(download, rows, config)
    else:
        scanner = FileScanner(download, origin.directory, config, white_level)
        thumbnails_path = images_path.with_name("thumbnails.npy")
        previews_path = images_path.with_name("previews.npy")
        arrays |= {thumbnails_path: THUMBNAIL_SHAPE, previews_path: (PREVIEW_SIZE, PREVIEW_SIZE)}
        results = map_in_threads(scanner.scan_file, list_locations(rows))

    stats = []
    with ExitStack() as stack:
        writers = [
            stack.enter_context(open_row_writer(path, (len(rows), *row_shape)))
            for path, row_shape in arrays.items()
        ]
        progress = tqdm(results, total=len(rows), unit="image", disable=None, delay=1)
        for image_stats, *array_rows in progress:
            stats.append(image_stats)
            for write, row_shape, row in zip(writers, arrays.values(), array_rows, strict=False):
                write(np.zeros(row_shape) if row is None else row)

    images = rows.join(pd.DataFrame(stats, rows.index, ImageStats._fields))
    # The white level depends on every image, so a different level requires a second pass.
    if (peak := images["peak"].max()) > 0 and infer_white_level(peak) != white_level:
        return scan_images(download, config, images_path, infer_white_level(peak))
    excluded_files = manifest.drop(rows.index)
    return Scan(images, excluded_files, white_level, thumbnails_path, previews_path, scanner)


def list_locations(rows: pd.DataFrame) -> list[FileLocation]:
    return list(map(FileLocation._make, rows[list(FileLocation._fields)].itertuples(index=False)))


def check_disk_space(directory: Path, image_count: int, shape: tuple[int, int, int]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if (required_bytes := image_count * math.prod(shape)) > shutil.disk_usage(directory).free:
        raise UserError(
            f"preprocess.size is {shape[0]}, which needs {required_bytes / 1e9:.1f} GB in "
            f"{directory}. Lower it, or free disk space."
        )


def scan_packed_images(
    download: Download, rows: pd.DataFrame, config: Preprocess
) -> Iterator[ScannedImage]:
    images = read_packed_images(download.directory, rows["path"].tolist())
    for pixel_hash, image in zip(rows["hash"], images, strict=True):
        resized = resize_to_square(image, config.size, config.resize, config.fit)
        yield ScannedImage(ImageStats(pixel_hash, hash_array(resized)), resized)


@dataclass(frozen=True)
class FileScanner:
    download: Download
    source_directory: str | None  # None if every image is an archive member
    config: Preprocess
    white_level: int

    def read_content(self, location: FileLocation) -> bytes:
        if location.offset >= 0:
            return self.download.read_unpacked(location.offset, location.size)
        assert self.source_directory is not None
        path = Path(self.source_directory, location.path)
        if hashlib.sha256(content := path.read_bytes()).hexdigest() != location.hash:
            raise UserError(f"{path} has changed since the download stage. Run `dvc repro` again.")
        return content

    def decode_for_matching(self, location: FileLocation) -> np.ndarray:
        """Return pixels that do not depend on `config`."""
        return decode_image(self.read_content(location), 1, "smooth", self.white_level).pixels

    def scan_file(self, location: FileLocation) -> ScannedImage:
        try:
            with raise_on_memory_error(location.path):
                return self.scan_readable_file(location)
        except UnreadableImageError as error:
            return ScannedImage(ImageStats(error=str(error)))

    def scan_readable_file(self, location: FileLocation) -> ScannedImage:
        size, method = self.config.size, self.config.resize
        image, peak = decode_image(self.read_content(location), size, method, self.white_level)
        height, width, _ = image.shape
        resized = convert_channels(resize_to_square(image, size, method, self.config.fit), 3)
        thumbnail = create_thumbnail(image)
        is_color = has_color(thumbnail) or has_color(resized)
        # One channel if it has no color, so that a grayscale image saved as RGB is a duplicate.
        checksum = zlib.crc32(np.ascontiguousarray(image if is_color else image[..., 0]).data)
        is_flat = np.ptp(thumbnail) < FLAT_RANGE and np.ptp(image) < FLAT_RANGE
        # The fast CRC covers every pixel, and the thumbnail's hash prevents CRC collisions.
        pixel_hash = f"{width}:{checksum}:{hash_array(thumbnail)}"
        changes_jpeg_scale = method == "nearest" or size > MIN_DRAFT_SIZE
        if changes_jpeg_scale and min(height, width) >= 2 * MIN_DRAFT_SIZE:
            image = self.decode_for_matching(location)
        preview = create_preview(image)
        hashes = pixel_hash, hash_array(resized), hash_array(preview)
        stats = ImageStats(*hashes, height * width, is_color, is_flat, peak)
        return ScannedImage(stats, resized, thumbnail, preview)


def hash_array(image: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(image).data).hexdigest()[:16]


def has_color(image: np.ndarray) -> bool:
    return bool((image[..., 1:] != image[..., :1]).any())
