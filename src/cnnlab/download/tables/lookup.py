"""Resolve the path in a table's row to an image."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from cnnlab.download.file_types import normalize_unicode
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.split_names import SplitDirectories

Parts = tuple[str, ...]
MAX_PATH_LENGTH = 4096


def split_path(path: str) -> Parts:
    """Return the case-folded components, without `..`."""
    parts = posixpath.normpath(path).casefold().split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def normalize_path(cell: str) -> str:
    return normalize_unicode(cell.strip().replace("\\", "/"))


def count_directory_images(images: Iterable[ManifestEntry]) -> Counter[str]:
    """Count the images under each directory, at any depth. The root is ""."""
    counts = Counter[str]()
    for directory, count in Counter(posixpath.dirname(image.path) for image in images).items():
        names = directory.split("/") if directory else []
        counts.update({"/".join(names[:depth]): count for depth in range(len(names) + 1)})
    return counts


class ImageIndex:
    """Excluded images are also indexed, so that their rows are not reported as missing."""

    def __init__(self, images: list[ManifestEntry], split_directories: SplitDirectories) -> None:
        self.infer_split = split_directories.infer_split
        self.by_path = {normalize_unicode(image.path): image for image in images}
        self.by_full_path: dict[Parts, list[ManifestEntry]] = defaultdict(list)
        self.by_path_suffix: dict[Parts, list[ManifestEntry]] = defaultdict(list)
        self.padded_numbers: dict[str, str] = {}  # a spreadsheet stores the name 0007 as 7
        for path, image in self.by_path.items():
            stem_parts = split_path(posixpath.splitext(path)[0])
            if stem_parts[-1].isdigit():
                self.padded_numbers[stem_parts[-1].lstrip("0") or "0"] = stem_parts[-1]
            for parts in {split_path(path), stem_parts}:
                self.by_full_path[parts].append(image)
                for start in range(len(parts)):
                    self.by_path_suffix[parts[start:]].append(image)
        # Many rows may share a file name that many directories share.
        self.select_matches = cache(self._select_matches)

    @cached_property
    def directory_counts(self) -> Counter[str]:
        return count_directory_images(self.by_path.values())

    def has_name(self, name: str) -> bool:
        """Whether `name` is an image's file name, with or without its extension."""
        return (name.casefold(),) in self.by_path_suffix

    def names_image(self, cell: str, table_directory: str) -> bool:
        name = normalize_path(cell).rpartition("/")[2]
        if len(cell) > MAX_PATH_LENGTH or not (self.has_name(name) or name in self.padded_numbers):
            return False
        matches = self.find_images(cell, table_directory)
        return bool(matches) and matches[0].status == "used"

    def find_images(
        self, cell: str, table_directory: str, split: str = "", row: Sequence[str] = ()
    ) -> list[ManifestEntry]:
        """Return the matches of the first rule that has any.

        1. The image is at the path `cell`, relative to `table_directory`.
        2. The image's path ends with `cell`. Images in `split` take precedence, and then the one
           in `table_directory` or in a directory that another cell of `row` names.
        3. `cell` ends with the image's path, relative to `table_directory` or to a parent of it.
        """
        path = normalize_path(cell)
        if image := self.by_path.get(posixpath.normpath(posixpath.join(table_directory, path))):
            return [image]
        if not self.has_name(path):
            path = self.padded_numbers.get(path, path)
        parts, directory = split_path(path), split_path(normalize_unicode(table_directory))
        if matches := self.by_path_suffix.get(parts):
            if len(matches) > 1 and len(matches := self.select_matches(parts, split)) > 1:
                prefixes = {directory, *(split_path(normalize_path(other)) for other in row)}
                return self.select_by_prefix(parts, prefixes, split) or matches
            return matches
        for start in range(1, len(parts)):
            for depth in range(len(directory) + 1):
                if matches := self.by_full_path.get(directory[:depth] + parts[start:]):
                    return matches
        return []

    def _select_matches(self, parts: Parts, split: str) -> list[ManifestEntry]:
        matches = self.by_path_suffix[parts]
        in_split = [image for image in matches if split and self.infer_split(image) == split]
        matches = in_split or matches
        return [image for image in matches if image.status == "used"] or matches[:1]

    def select_by_prefix(
        self, parts: Parts, prefixes: set[Parts], split: str
    ) -> list[ManifestEntry]:
        """Return the only match in a directory of `prefixes`, if there is exactly one."""
        matches = [
            image
            for prefix in prefixes
            if prefix and prefix + parts in self.by_path_suffix
            for image in self.select_matches(prefix + parts, split)[:2]
        ]
        is_in_split = self.infer_split(self.select_matches(parts, split)[0]) == split
        by_path = {
            image.path: image
            for image in matches
            if not (split and is_in_split) or self.infer_split(image) == split
        }
        return list(by_path.values()) if len(by_path) == 1 else []
