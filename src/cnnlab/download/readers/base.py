"""The arguments that readers receive."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from cnnlab.download.content_store import ContentStore
from cnnlab.download.file_types import get_suffix
from cnnlab.download.layout_settings import LayoutSettings
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.split_names import SplitDirectories
from cnnlab.download.tables.discovery import SHEET_READERS, TableFinder
from cnnlab.download.tables.lookup import ImageIndex
from cnnlab.download.tables.sheets import Sheet
from cnnlab.download.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class SourceFiles:
    """The verified files of a built-in dataset."""

    data_directory: Path  # contains source.yaml
    settings: LayoutSettings
    paths: list[Path]  # in the order of its `files`
    member_pattern: str  # its `members`
    fetch_file: Callable[[str, str], Path]  # (dataset_name, file_name), for another dataset's file


@dataclass(kw_only=True)
class DatasetFiles:
    """The files of a directory or an archive. Each layout's reader updates `images`."""

    source: Path
    settings: LayoutSettings
    store: ContentStore  # of the images that are not files of `source`
    images: list[ManifestEntry]
    other_paths: list[str]  # without the hidden and ignored files
    annotations: dict[str, Callable[[], bytes]]  # reads those with one of ANNOTATION_SUFFIXES
    sheets: list[Sheet] = field(default_factory=list)  # the tables that a reader has extracted
    notes: dict[str, str] = field(default_factory=dict)  # by path: how a reader used that file

    def list_used_images(self) -> list[ManifestEntry]:
        return [image for image in self.images if image.status == "used"]

    def list_labeled_images(self) -> list[ManifestEntry]:
        return [image for image in self.list_used_images() if image.label]

    def read_image(self, image: ManifestEntry) -> bytes:
        if image.offset < 0:
            return (self.source / image.path).read_bytes()
        return self.store.read_content(image.offset, image.size)

    @cached_property
    def split_directories(self) -> SplitDirectories:
        return SplitDirectories((image.path for image in self.images), self.settings)

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that name images, in order of decreasing rank."""
        images = self.list_used_images()
        has_tables = self.sheets or any(get_suffix(p) in SHEET_READERS for p in self.annotations)
        is_stated = self.settings.label_tables or self.settings.split_lists
        if not (images and (has_tables or is_stated)):
            return []
        finder = TableFinder(
            settings=self.settings,
            index=ImageIndex(self.images, self.split_directories),
            split_directories=self.split_directories,
            image_count=sum(not self.split_directories.is_in_test(image) for image in images),
        )
        tables = finder.find_tables(chain(self.sheets, finder.read_sheets(self.annotations)))
        finder.check_named_tables(list(self.annotations), tables)
        return tables
