"""Group columns: the images of one patient, lesion or video must share a split."""

from cnnlab.download.file_types import normalize_name, normalize_unicode, split_words
from cnnlab.download.layout_settings import Columns
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.tables.columns import GROUP_NAME, find_alias, find_stated_column
from cnnlab.download.tables.label_columns import METADATA_WORDS
from cnnlab.download.tables.table import Table

MAX_MEAN_GROUP_SIZE = 10  # for an unknown identifier; larger groups may be subclasses


def read_group_columns(files: DatasetFiles) -> None:
    for table in files.tables:
        column = None if table.is_superseded else find_group_column(table, files.settings.columns)
        if column is not None:
            table.use_columns("group", [column])
            for row in table.rows:
                row.image.group = row.image.group or normalize_unicode(row.cells[column]).casefold()


def find_group_column(table: Table, stated: Columns) -> int | None:
    if "group" in stated.model_fields_set:
        return find_stated_column(table.header, stated.group)
    label_columns = table.used_columns.get("label", [])
    columns = [column for column in table.list_free_columns() if column not in label_columns]
    alias = find_alias(table.header, "group")
    if table.is_standard and alias in columns:
        return alias
    rows = [row for row in table.rows if row.image.label]
    class_count = len({row.image.label for row in rows})
    named_columns, identifier_columns = [], []
    for column in sorted(columns, key=lambda column: column != alias):
        name, words = table.header[column], split_words(table.header[column])
        pairs = [(row.cells[column], row.image.label) for row in rows if row.cells[column]]
        if (group_count := len(dict(pairs))) <= class_count:
            continue
        if GROUP_NAME.fullmatch(normalize_name(name)):
            named_columns.append(column)
        elif words[-1:] == ["id"] and METADATA_WORDS.isdisjoint(words):
            is_repeated = group_count < len(pairs) <= MAX_MEAN_GROUP_SIZE * group_count
            has_repeated_images = len({row.image.path for row in rows}) < len(rows)
            if is_repeated and not has_repeated_images and len(set(pairs)) == group_count:
                identifier_columns.append(column)
    return next(iter(named_columns + identifier_columns), None)
