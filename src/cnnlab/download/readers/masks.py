"""Segmentation masks, which are excluded: X_mask.png, or a directory such as masks.

A class may also be called mask, so the pixels must confirm what the name suggests.
"""

import io
import posixpath
import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from cnnlab.download.file_types import get_stem, is_storage_name, list_parents, split_words
from cnnlab.download.image_probe import has_mask_pixels
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import DatasetFiles

MARKER = re.compile(
    r"(\w*mask|seg|segmentation|segmap|gt|groundtruth|truth|trimap|matte|annotation|label|roi)s?"
)
MARKER_HINT = re.compile(r"mask|seg|gt|truth|trimap|matte|annotation|label|roi", re.IGNORECASE)
SUFFIXED_PATH = re.compile(r"(.+)[ ._-]([A-Za-z]+)\.\w+")
IMAGE_WORDS = {"image", "img"}
SAMPLE_SIZE = 7
# JPEG compression perturbs a mask, which only the evidence of a paired image outweighs.
PAIRED_TOLERANCE, UNPAIRED_TOLERANCE = 48, 8


class Marker(NamedTuple):
    word: str
    parents: tuple[str, ...] | None  # of the directory whose name has it; None for a file name


def exclude_masks(files: DatasetFiles) -> None:
    images = files.list_used_images() if files.settings.masks else []
    stems = {posixpath.splitext(image.path)[0] for image in images}
    groups: dict[Marker | None, list[ManifestEntry]] = defaultdict(list)
    for image in images:
        groups[find_added_suffix(image.path, stems) or find_marker(image.path)].append(image)
    if len(groups) < 2:
        return

    @cache
    def have_mask_pixels(marker: Marker | None, tolerance: int) -> bool:
        sample = sorted(groups[marker], key=lambda image: image.hash)[:SAMPLE_SIZE]
        contents = (io.BytesIO(files.read_image(image)) for image in sample)
        return 2 * sum(has_mask_pixels(content, tolerance) for content in contents) > len(sample)

    image_keys = {get_pairing_key(image.path, None) for image in images}
    largest_markers = sorted(groups, key=lambda marker: -len(groups[marker]))[:2]

    def is_paired(marker: Marker) -> bool:
        keys = [get_pairing_key(image.path, marker) for image in groups[marker]]
        return 2 * sum(key in image_keys for key in keys) > len(keys)

    for marker in filter(None, groups):
        if MARKER.fullmatch(marker.word) and is_paired(marker):
            is_mask = have_mask_pixels(marker, PAIRED_TOLERANCE)
        else:  # line drawings also have the pixels of masks, but in every class
            other = None if None in groups else next(m for m in largest_markers if m != marker)
            is_mask = (
                len(groups[marker]) <= 2 * len(groups[other])
                and have_mask_pixels(marker, UNPAIRED_TOLERANCE)
                and not have_mask_pixels(other, UNPAIRED_TOLERANCE)
            )
        for image in groups[marker] if is_mask else []:
            image.exclude_entry("rejected", "a segmentation mask")


def find_added_suffix(path: str, stems: set[str]) -> Marker | None:
    """Return the suffix of a/1_lesion.png if `stems` has a/1."""
    match = SUFFIXED_PATH.fullmatch(path)
    return Marker(split_words(match[2])[-1], None) if match and match[1] in stems else None


def find_marker(path: str) -> Marker | None:
    """Return the last word of `path` that suggests a mask."""
    if MARKER_HINT.search(path):
        names = list_parents(path)
        components = [(name, tuple(names[:index])) for index, name in enumerate(names)]
        for name, parents in reversed([*components, (get_stem(path), None)]):
            if word := next(filter(MARKER.fullmatch, split_words(name)), None):
                return Marker(word, parents)
    return None


def get_pairing_key(path: str, marker: Marker | None) -> tuple[str, ...]:
    """Without its `marker`, a mask has the key of its image: a/masks/1.png and a/images/1.jpg."""
    names, words = list_parents(path), split_words(get_stem(path))
    if marker and marker.parents is not None:
        del names[len(marker.parents)]
    elif marker:  # X_mask, X_mask_2 or mask_X
        words = words[: words.index(marker.word)] or words[1:]
    directories = [name for name in names if not is_storage_name(name)]
    return (*directories, "/", *(word for word in words if word not in IMAGE_WORDS))
