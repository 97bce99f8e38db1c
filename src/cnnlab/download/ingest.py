"""Ingest a directory or an archive of images. Every file gets a manifest entry."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from cnnlab.core.errors import UserError
from cnnlab.download.content_store import ContentStore, register_content
from cnnlab.download.file_listing import (
    MAX_FILE_BYTES,
    Member,
    list_archive_members,
    list_directory_members,
    read_member,
)
from cnnlab.download.file_types import (
    ANNOTATION_SUFFIXES,
    ARCHIVE_SUFFIX,
    DELIMITED_SUFFIXES,
    UNSUPPORTED_IMAGE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    get_suffix,
    is_hidden,
    is_image,
)
from cnnlab.download.layout_settings import (
    SOURCE_FILE,
    LayoutError,
    LayoutSettings,
    compile_globs,
    format_remedy,
    parse_settings,
)
from cnnlab.download.manifest import UNPACKED_FILE, ManifestEntry
from cnnlab.download.readers.augmented_copies import group_augmented_copies
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.directories import read_class_directories
from cnnlab.download.readers.file_names import read_file_names
from cnnlab.download.readers.group_columns import read_group_columns
from cnnlab.download.readers.indexed_splits import read_indexed_splits
from cnnlab.download.readers.label_tables import read_label_tables
from cnnlab.download.readers.masks import exclude_masks
from cnnlab.download.readers.name_pattern import read_name_pattern
from cnnlab.download.readers.parquet import read_parquet_files
from cnnlab.download.readers.split_lists import read_split_lists
from cnnlab.download.readers.unlabeled import exclude_unlabeled_images
from cnnlab.download.split_names import resolve_evaluation_split

# Layouts combine, so every reader runs, in this order. It applies the evidence that it finds to the
# images, or raises a LayoutError if that evidence is ambiguous.
LAYOUTS: dict[str, Callable[[DatasetFiles], None]] = {
    "parquet": read_parquet_files,
    "masks": exclude_masks,
    "name_pattern": read_name_pattern,
    "label_tables": read_label_tables,
    "class_directories": read_class_directories,
    "file_names": read_file_names,
    "unlabeled": exclude_unlabeled_images,
    "indexed_splits": read_indexed_splits,
    "split_lists": read_split_lists,
    "group_columns": read_group_columns,
    "augmented_copies": group_augmented_copies,
}
Annotations = dict[str, Callable[[], bytes]]


def ingest_images(source: Path, output_directory: Path) -> list[ManifestEntry]:
    """Ingest a custom dataset, as its source.yaml describes it, if it has one."""
    output_directory.mkdir(parents=True, exist_ok=True)
    path, settings = get_settings_path(source), None
    if path and path.exists():
        settings = parse_settings(path.read_bytes(), path)
    return ingest_members(source, list_source_members(source, settings), output_directory, settings)


def get_settings_path(source: Path) -> Path | None:
    """An archive can have a source.yaml next to it, if that directory is only for its dataset."""
    if source.is_dir():
        return source / SOURCE_FILE
    names = {path.name for path in source.parent.iterdir() if not is_hidden(path.name)}
    # The pipeline depends on data/NAME, so it would not notice an edit of data/source.yaml.
    is_own_directory = names <= {source.name, SOURCE_FILE} and source.parent != Path("data")
    return source.with_name(SOURCE_FILE) if is_own_directory else None


def ingest_members(
    source: Path,
    members: Iterable[tuple[Member, bool]],
    output_directory: Path,
    settings: LayoutSettings | None,
) -> list[ManifestEntry]:
    """`members` yields (member, is_archived). Without `settings`, one of them may be a source.yaml.

    The images are returned first, sorted by hash, so that file names do not affect a result.
    """
    with (
        (output_directory / UNPACKED_FILE).open("w+b") as unpacked_file,
        TemporaryFile(dir=output_directory) as annotation_file,
    ):
        store = ContentStore(unpacked_file)
        try:
            entries, annotations = read_members(
                members, settings or LayoutSettings(), store, ContentStore(annotation_file)
            )
            settings = settings or find_inner_settings(source, entries, annotations)
            return apply_layouts(source, settings, entries, annotations, store)
        except LayoutError as error:
            raise UserError(format_error(source, settings or LayoutSettings(), error)) from None
        except MemoryError:
            raise UserError(
                f"There is not enough memory to read {source}. Free some memory, or raise the "
                "memory limit, and run the command again."
            ) from None


def read_members(
    members: Iterable[tuple[Member, bool]],
    settings: LayoutSettings,
    image_store: ContentStore,
    annotation_store: ContentStore,
) -> tuple[list[ManifestEntry], Annotations]:
    entries, is_ignored = [], compile_globs(settings.ignore)
    annotations: Annotations = {}
    for member, is_archived in members:
        entries.append(entry := ManifestEntry(member.path, size=member.size))
        if is_ignored(member.path):
            continue
        ingest_member(entry, member, image_store if is_archived else None)
        if get_suffix(member.path) in ANNOTATION_SUFFIXES and not is_hidden(member.path):
            annotations[member.path] = partial(read_member, member)
            # A tar member can be read only now.
            if is_archived and member.read and member.size <= MAX_FILE_BYTES:
                offset = annotation_store.append_content(content := read_member(member))
                annotations[member.path] = partial(
                    annotation_store.read_content, offset, len(content)
                )
    return entries, annotations


def find_inner_settings(
    source: Path, entries: list[ManifestEntry], annotations: Annotations
) -> LayoutSettings:
    """Read a source.yaml inside an archive or a wrapper directory, above all of the images."""
    image_paths = [entry.path for entry in entries if entry.status == "used"]
    for path in sorted(annotations, key=len):
        prefix = path.removesuffix(SOURCE_FILE)
        if posixpath.basename(path) == SOURCE_FILE and all(
            p.startswith(prefix) for p in image_paths
        ):
            return parse_settings(annotations[path](), source / path)
    return LayoutSettings()


def apply_layouts(
    source: Path,
    settings: LayoutSettings,
    entries: list[ManifestEntry],
    annotations: Annotations,
    store: ContentStore,
) -> list[ManifestEntry]:
    is_ignored = compile_globs(settings.ignore)
    images, others, other_paths = list[ManifestEntry](), list[ManifestEntry](), []
    for entry in entries:
        # An ignored image stays among the images, so that a row that names it is not missing.
        is_candidate = entry.status == "used" and is_image(entry.path)
        (images if is_candidate else others).append(entry)
        if is_ignored(entry.path):
            entry.exclude_entry("litter", f"ignored by {SOURCE_FILE}")
        elif not is_candidate and not is_hidden(entry.path):
            other_paths.append(entry.path)
    files = DatasetFiles(
        source=source,
        settings=settings,
        store=store,
        images=images,
        other_paths=other_paths,
        annotations={path: annotations[path] for path in other_paths if path in annotations},
    )
    for read_layout in LAYOUTS.values():
        read_layout(files)
    resolve_evaluation_split(files.images)
    record_table_usage(files, others)
    return sorted(files.images, key=lambda image: (image.hash, image.path)) + others


def record_table_usage(files: DatasetFiles, entries: list[ManifestEntry]) -> None:
    """State in the manifest which columns were read, or why a table was not used."""
    usages: dict[str, str] = {}
    for table in files.tables:
        if table.used_columns or table.files[0] not in files.notes:
            usages |= dict.fromkeys(table.files, table.describe_usage())
    for entry in entries:
        if reasons := [notes[entry.path] for notes in (usages, files.notes) if entry.path in notes]:
            entry.exclude_entry("table", "; ".join(reasons))
        elif entry.path in files.annotations and get_suffix(entry.path) in (
            DELIMITED_SUFFIXES | WORKBOOK_SUFFIXES
        ):
            entry.exclude_entry("table", "not read, because it is not a table of the images")


def format_error(source: Path, settings: LayoutSettings, error: LayoutError) -> str:
    message = f"{source}: {error}"
    if not error.remedies:
        return message
    lines = "these lines" if len(error.remedies) == 1 else "one of these alternatives"
    if path := get_settings_path(source):
        message += f"\nWrite {lines} in {path}:"
    else:
        message += (
            f"\nMove {source.name} into a new directory, and use that directory as the dataset. "
            f"Write {lines} in {SOURCE_FILE} in that directory:"
        )
    remedies = [format_remedy(settings, *remedy) for remedy in error.remedies.items()]
    return "\n\n".join([message, *(remedy.rstrip() for remedy in remedies)])


def list_source_members(
    source: Path, settings: LayoutSettings | None
) -> Iterator[tuple[Member, bool]]:
    """Yield (member, is_archived). An archive inside `source` counts as a directory."""
    if source.is_file():
        if not ARCHIVE_SUFFIX.search(source.name):
            raise UserError(
                f"{source} is not a directory, a zip or a tar. Specify the directory of the images."
            )
        yield from ((member, True) for member in list_archive_members(source))
        return
    members = list(list_directory_members(source))
    is_ignored = compile_globs(settings.ignore if settings else [])
    relevant_members = [member for member in members if not is_ignored(member.path)]
    archives = [
        member
        for member in relevant_members
        if ARCHIVE_SUFFIX.search(member.path) and not is_hidden(member.path)
    ]
    # Many images next to an archive may be its extracted contents; a single cover image is not.
    image_bytes = sum(member.size for member in relevant_members if is_image(member.path))
    if image_bytes > sum(archive.size for archive in archives) / 2:
        archives = []
    archive_paths = {archive.path for archive in archives}
    yield from ((member, False) for member in members if member.path not in archive_paths)
    for archive in archives:
        for member in list_archive_members(source / archive.path):
            yield member._replace(path=f"{archive.path}/{member.path}"), True


def ingest_member(entry: ManifestEntry, member: Member, store: ContentStore | None) -> None:
    """Exclude `entry`, or set its hash and append its content to `store`."""
    if is_hidden(member.path):
        entry.exclude_entry("litter", "hidden, or made by the system")
    elif get_suffix(member.path) in UNSUPPORTED_IMAGE_SUFFIXES:
        entry.exclude_entry("rejected", "this format is not read; export it as JPEG or PNG")
    elif ARCHIVE_SUFFIX.search(member.path):
        entry.exclude_entry(
            "rejected", "an archive among other images; unpack it if it is to count"
        )
    elif not is_image(member.path):
        entry.exclude_entry("litter", "not an image, by its name")
    elif member.read is None:
        entry.exclude_entry("broken", "a link that cannot be followed, or no plain file")
    else:
        register_content(entry, read_member(member), store)
