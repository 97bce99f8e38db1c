"""Split lists: the splits come from the name of a table, such as test.txt, or from its column."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cnnlab.download.file_types import (
    ANNOTATION_SUFFIXES,
    get_stem,
    get_suffix,
    normalize_name,
    split_words,
)
from cnnlab.download.layout_settings import (
    LayoutError,
    Remedies,
    compile_globs,
    escape_paths,
    format_names,
)
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.split_names import (
    EVALUATION,
    SPLIT_WORD,
    SPLIT_WORDS,
    get_stated_splits,
    search_split_word,
)
from cnnlab.download.tables.columns import TRUE_VALUES
from cnnlab.download.tables.discovery import search_file_split
from cnnlab.download.tables.lookup import count_directory_images
from cnnlab.download.tables.structure import SPLIT_FLAG
from cnnlab.download.tables.table import Row, Table

SPLIT_PRIORITY = ["train", "validation", EVALUATION, "test"]  # an image in several gets the last
SPLIT_FILE_SUFFIXES = ANNOTATION_SUFFIXES - {".yaml"} | {".mat"}
MIN_LIST_FRACTION = 0.05


class Assignment(NamedTuple):
    row: Row
    split: str


def read_split_lists(files: DatasetFiles) -> None:
    stated_lists = files.settings.split_lists
    is_selected = compile_globs(stated_lists or [])
    selected_paths = {
        path
        for table in files.tables
        for path in table.files
        if (not table.is_superseded if stated_lists is None else is_selected(path))
    }
    assignments, training_lists = [], set()
    for table in files.tables:
        rows = [
            row
            for row in table.rows
            if row.file in selected_paths and row.image.status == "used" and row.image.label
        ]
        if table_assignments := list(parse_splits(files, table, rows)):
            table.use_columns("split", [] if table.split_column is None else [table.split_column])
            assignments += table_assignments
        if table.split_column is None:
            training_lists |= {row.file for row in rows if row.file_split == "train"}

    check_alternative_lists(assignments)
    splits = {}
    for row, split in sorted(assignments, key=lambda pair: SPLIT_PRIORITY.index(pair.split)):
        row.image.split = splits[row.image.path] = split
    moved_counts = Counter(
        row.file for row, split in assignments if splits[row.image.path] != split
    )
    for path, count in moved_counts.items():
        files.notes[path] = f"{count:,} of its images are also in a held-out split, and stay there"
    if stated_lists is None:
        check_unnamed_lists(files)
        check_unread_lists(files)
    if training_lists:
        exclude_unlisted_images(files, sorted({row.file for row, _ in assignments}))


def parse_splits(files: DatasetFiles, table: Table, rows: list[Row]) -> Iterator[Assignment]:
    """A row's cell takes precedence over the name of its file."""
    if (column := table.split_column) is None:
        yield from (Assignment(row, row.file_split) for row in rows if row.file_split)
        return
    name, stated_splits = table.header[column], get_stated_splits(files.settings)
    value_counts = Counter(row.cells[column] for row in rows if row.cells[column])
    splits = {
        value: stated_splits.get(value.casefold()) or parse_split_cell(name, value)
        for value, _ in value_counts.most_common()
    }
    for row in rows:
        if (value := row.cells[column]) and not splits[value]:
            raise LayoutError(
                f"{row.location}: the split is {value!r}. Write train, validation or test, or "
                "leave it empty.",
                suggest_split_values(name, splits),
            )
        if split := splits.get(value) or row.file_split:
            yield Assignment(row, split)


def parse_split_cell(column_name: str, value: str) -> str:
    if flag := SPLIT_FLAG.fullmatch(normalize_name(column_name)):  # such as is_valid
        split = SPLIT_WORDS[flag[1]]
        return split if value.lower() in TRUE_VALUES else "test" if split == "train" else "train"
    return search_split_word(value)


def suggest_split_values(column_name: str, splits: dict[str, str]) -> Remedies:
    """Guess that three values ascend from train to test, or else that the rarest is test."""
    unknown_values = [value for value, split in splits.items() if not split]  # most frequent first
    remedies: Remedies = {f"If {column_name} is not a split": {"columns": {"split": None}}}
    if len(unknown_values) > 10:
        return remedies
    mapping = dict.fromkeys(unknown_values, "train") | {unknown_values[-1]: "test"}
    if len(unknown_values) == 3:
        mapping = dict(zip(sorted(unknown_values), ["train", "validation", "test"], strict=True))
    description = ", ".join(f"{value} is {split}" for value, split in mapping.items())
    return {f"If {description}": {"columns": {"split": column_name}, "splits": mapping}} | remedies


def get_series(path: str) -> str:
    """Return the path without its split name, which train1.txt and test1.txt have in common."""
    return "/".join(word for word in split_words(path) if not SPLIT_WORD.fullmatch(word))


def check_alternative_lists(assignments: list[Assignment]) -> None:
    """Refuse several complete definitions of the splits that disagree, such as folds."""
    series_by_path = {path: get_series(path) for path in {row.file for row, _ in assignments}}
    series_splits, series_paths = defaultdict(set), defaultdict(set)
    for row, split in assignments:
        series_splits[series_by_path[row.file]].add(split)
        series_paths[series_by_path[row.file]].add(row.file)
    first_assignments: dict[str, Assignment] = {}
    for row, split in assignments:
        if len(series_splits[series := series_by_path[row.file]]) < 2:
            continue
        first = first_assignments.setdefault(row.image.path, Assignment(row, split))
        if first.split != split and series_by_path[first.row.file] != series:
            options = [sorted(series_paths[series_by_path[r.file]]) for r in (first.row, row)]
            raise LayoutError(
                f"there are several definitions of the splits: {row.image.path} is {first.split} "
                f"in {first.row.file}, and {split} in {row.file}.",
                {f"To use {format_names(p)}": {"split_lists": escape_paths(p)} for p in options},
            )


def check_unnamed_lists(files: DatasetFiles) -> None:
    """Refuse a list of some of the images, such as query.txt, whose name is not that of a split."""
    images = files.list_labeled_images()
    directory_counts = count_directory_images(images)
    for table in files.tables:
        if any(row.cells[column] for column in table.list_free_columns() for row in table.rows):
            continue
        listed_paths = defaultdict(set)
        for row in table.rows:
            if row.image.label and not row.image.split and row.image.status == "used":
                listed_paths[row.file].add(row.image.path)
        for path, listed in listed_paths.items():
            directory = posixpath.commonpath(listed)
            is_subset = len(listed) < directory_counts[directory]
            if is_subset and len(listed) >= MIN_LIST_FRACTION * len(images):
                stem = get_stem(path)
                raise LayoutError(
                    f"{path} lists {len(listed):,} of the {len(images):,} images, but its name is "
                    "not that of a split.",
                    {
                        f"If it is the {split} split": {"splits": {stem: split}}
                        for split in ("test", "validation", "train")
                    }
                    | {"If it is not needed": {"ignore": escape_paths([path])}},
                )


def check_unread_lists(files: DatasetFiles) -> None:
    """Refuse to sample splits next to files that are named like split lists but were not read."""
    images = files.list_labeled_images()
    if not images or any(image.split not in ("", "train") for image in images):
        return
    read_paths = {path for table in files.tables for path in table.files}
    splits = {
        path: search_file_split(path) or "split" * ("split" in split_words(get_stem(path)))
        for path in files.other_paths
        if get_suffix(path) in SPLIT_FILE_SUFFIXES and path not in read_paths
    }
    names = set(splits.values()) - {""}
    if "split" in names or len(names) > 1:
        paths = [path for path, split in splits.items() if split]
        raise LayoutError(
            f"{format_names(paths)} may define the splits, but no image's path was found there. "
            "List the paths of the images in train.txt and test.txt.",
            {"To sample new splits": {"split_lists": []}},
        )


def exclude_unlisted_images(files: DatasetFiles, list_paths: list[str]) -> None:
    images = files.list_labeled_images()
    unlisted = [image for image in images if not image.split]
    if 2 * len(unlisted) > len(images) and files.settings.split_lists is None:
        raise LayoutError(
            f"the split lists {format_names(list_paths)} name fewer than half of the images; "
            f"{unlisted[0].path} is in none.",
            {
                "To use only the listed images": {"split_lists": escape_paths(list_paths)},
                "To sample new splits from all images": {"split_lists": []},
            },
        )
    for image in unlisted:
        image.exclude_entry("rejected", "in no split list")
