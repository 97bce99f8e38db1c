"""List the columns of a table that could be its labels."""

import re
from typing import NamedTuple

from cnnlab.download.file_types import normalize_name, normalize_unicode, split_words
from cnnlab.download.tables.columns import (
    FALSE_VALUES,
    GROUP_NAME,
    TRUE_VALUES,
    find_alias,
    find_stated_column,
)
from cnnlab.download.tables.sheets import LIST_SEPARATOR
from cnnlab.download.tables.table import Table

LABEL_NAME = re.compile(
    r"\w*(label|class|category|target|diagnosis|diagnostic)s?(id|idx|index|name)?|dx|groundtruth"
)
METADATA_WORDS = {
    *("width", "height", "size", "filesize", "bytes", "channels", "mode", "format", "resolution"),
    *("date", "time", "timestamp", "datetime", "year", "camera", "exposure", "iso"),
    *("url", "source", "license", "licence", "author", "photographer", "credit", "copyright"),
    *("note", "notes", "comment", "comments", "description", "caption", "text", "annotator"),
    *("hash", "md", "sha", "checksum", "fold", "kfold", "confidence"),
    *("bbox", "box", "xmin", "ymin", "xmax", "ymax", "left", "top", "right", "bottom"),
}
COORDINATE_NAME = re.compile(r"(roi\.?)?[xy][0-2]|[xwh]")
# These columns may match the directories without the directories being classes.
LOCATION_NAME = re.compile(r"(folder|dir|directory|shard|part|batch|site|hospital)(id|name)?")
FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?")
BOX_COLUMN_COUNT = 4
MIN_ONE_HOT_FRACTION = 0.9


class LabelColumn(NamedTuple):
    table: Table
    indices: list[int]  # several for one-hot columns
    values: list[str]  # one for each of table.rows

    @property
    def names(self) -> list[str]:
        return [self.table.header[index] for index in self.indices]

    @property
    def is_one_hot(self) -> bool:
        return len(self.indices) > 1

    @property
    def classes(self) -> set[str]:
        return set(self.values) - {""}

    def has_name(self, pattern: re.Pattern[str]) -> bool:
        return not self.is_one_hot and bool(pattern.fullmatch(normalize_name(self.names[0])))

    @property
    def has_label_name(self) -> bool:
        return self.has_name(LABEL_NAME) or self.names[0] in self.table.class_columns

    @property
    def is_location(self) -> bool:
        return self.has_name(LOCATION_NAME) or self.has_name(GROUP_NAME)


def read_column(table: Table, indices: list[int]) -> LabelColumn:
    if len(indices) == 1:
        values = table.get_values(indices[0])
    else:  # Roboflow marks an image without a label in the column Unlabeled
        names = {index: name for index in indices if (name := table.header[index]) != "Unlabeled"}
        values = [
            LIST_SEPARATOR.join(names[i] for i in names if row.cells[i].lower() in TRUE_VALUES)
            for row in table.rows
        ]
    return LabelColumn(table, indices, list(map(normalize_unicode, values)))


def find_named_column(table: Table, stated_names: list[str]) -> LabelColumn | None:
    """Return the stated column, or else the one that is named label or a synonym."""
    indices = [find_stated_column(table.header, name) for name in stated_names] or [
        find_alias(table.header, "label")
    ]
    found = [index for index in indices if index is not None]
    return read_column(table, found) if len(found) == len(indices) else None


def list_candidates(table: Table) -> list[LabelColumn]:
    """Return the categorical columns. Of those with the same classes, only the first is kept."""
    columns = [read_column(table, [index]) for index in table.list_free_columns()]
    if one_hot := combine_one_hot_columns(table, columns):
        columns = [one_hot, *(c for c in columns if c.indices[0] not in one_hot.indices)]
    unnamed_numbers = [c.indices for c in columns if c.names[0].isdigit() and is_numeric(c)]
    if len(unnamed_numbers) >= BOX_COLUMN_COUNT:  # a bounding box, perhaps after a class index
        columns = [c for c in columns if c.indices not in unnamed_numbers[-BOX_COLUMN_COUNT:]]
    distinct: dict[tuple[int, ...], LabelColumn] = {}
    for column in sorted(filter(is_categorical, columns), key=is_numeric):  # names before indices
        codes: dict[str, int] = {}
        partition = tuple(codes.setdefault(value, len(codes)) for value in column.values)
        first = distinct.setdefault(partition, column)
        if column.has_label_name and (is_numeric(first) or first.is_location):
            distinct[partition] = first if first.has_label_name else column
    return list(distinct.values())


def list_binary_columns(columns: list[LabelColumn]) -> list[LabelColumn]:
    binary_values = TRUE_VALUES | FALSE_VALUES
    return [c for c in columns if c.classes and {v.lower() for v in c.classes} <= binary_values]


def combine_one_hot_columns(table: Table, columns: list[LabelColumn]) -> LabelColumn | None:
    if len(binary_columns := list_binary_columns(columns)) < 2:
        return None
    rows = zip(*(column.values for column in binary_columns), strict=True)
    counts = [sum(value.lower() in TRUE_VALUES for value in row) for row in rows]
    if max(counts) > 1 or sum(counts) < MIN_ONE_HOT_FRACTION * len(counts):
        return None
    return read_column(table, [column.indices[0] for column in binary_columns])


def is_numeric(column: LabelColumn) -> bool:
    return all(re.fullmatch(r"-?[\d.]+", value) for value in column.classes)


def is_categorical(column: LabelColumn) -> bool:
    if column.is_one_hot:
        return True
    classes = column.classes
    is_metadata = column.has_name(COORDINATE_NAME) or METADATA_WORDS & {
        *split_words(column.names[0])
    }
    if len(classes) < 2 or any(map(FRACTION.fullmatch, classes)):
        return False
    return column.has_label_name or (not is_metadata and 2 * len(classes) <= len(column.values))
