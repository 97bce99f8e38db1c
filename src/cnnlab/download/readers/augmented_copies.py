"""Augmented copies, which form one group with the other copies of their source image."""

import re

from cnnlab.download.file_types import get_stem
from cnnlab.download.readers.base import DatasetFiles

ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-z]{16,}")
TRANSFORM = r"(?:aug(?:mented)?|[hv]?flip(?:ped)?|mirror(?:ed)?|rot(?:ated?)?)"
COPY_NAMES = [
    re.compile(rf"(.+?)(?:[ _-]{TRANSFORM}(?:[_-]?\d+|[_-]?[hv])?)+"),
    re.compile(rf"{TRANSFORM}(?:[_-]?\d+)?[_-](.+)"),
]


def group_augmented_copies(files: DatasetFiles) -> None:
    """Unrelated images of different classes often share a name, so a group has one label."""
    images = [image for image in files.list_labeled_images() if not image.group]
    stems = [get_stem(image.path).casefold() for image in images]
    originals = {(image.label, stem): image for image, stem in zip(images, stems, strict=True)}
    for image, stem in zip(images, stems, strict=True):
        if match := ROBOFLOW_NAME.fullmatch(stem):
            image.group = f"{image.label}/{match[1]}"
        # apple_rot_1 is a copy only if there is an image named apple.
        for match in filter(None, (pattern.fullmatch(stem) for pattern in COPY_NAMES)):
            if original := originals.get((image.label, match[1])):
                image.group = original.group = original.group or f"{image.label}/{match[1]}"
