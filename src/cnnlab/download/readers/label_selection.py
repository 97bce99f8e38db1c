"""Select the columns that have a dataset's labels, or refuse to guess."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from cnnlab.download.file_types import is_storage_name, list_parents, normalize_name
from cnnlab.download.layout_settings import LayoutError, Remedies, escape_paths, format_names
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.class_level import is_series
from cnnlab.download.tables.label_columns import (
    LabelColumn,
    find_named_column,
    list_binary_columns,
    list_candidates,
)
from cnnlab.download.tables.table import Rank, Table

MULTI_LABEL_HINT = "Multi-label classification is not supported."
MAX_SUGGESTED_COLUMNS = 6


@dataclass(frozen=True)
class LabelSelector:
    files: DatasetFiles
    directory_labels: dict[str, str]  # by path, for the images in class directories

    @cached_property
    def list_candidates(self) -> Callable[[Table], list[LabelColumn]]:
        return cache(list_candidates)

    @cached_property
    def directory_names(self) -> dict[str, str]:
        """The names that could be classes, by themselves and by their normalized form."""
        directories = {image.path.rpartition("/")[0] for image in self.files.list_used_images()}
        names = sorted({name for path in directories for name in list_parents(f"{path}/")})
        names = [
            name
            for name in names
            if not (is_storage_name(name) or self.files.split_directories.get_split(name))
        ]
        return {normalize_name(name): name for name in names} | {name: name for name in names}

    def has_class_directories(self, table: Table) -> bool:
        count = sum(row.image.path in self.directory_labels for row in table.rows)
        return 2 * count > len(table.rows)

    def list_plausible_columns(self, table: Table) -> list[LabelColumn]:
        """Return the candidates whose names are the most like that of a label column."""
        if column := find_named_column(table, []):
            return [column]
        columns = self.list_candidates(table)
        return (
            [column for column in columns if column.has_label_name]
            or [column for column in columns if not column.is_location]
            or columns
        )

    def find_agreeing_column(self, table: Table) -> LabelColumn | None:
        """Return a column that maps one-to-one to the class directories, with their names."""
        if table.is_standard or self.files.settings.columns.label:
            return None
        for column in self.list_plausible_columns(table):
            pairs = {
                (value, self.directory_labels[row.image.path])
                for row, value in zip(table.rows, column.values, strict=True)
                if value and row.image.path in self.directory_labels
            }
            names = dict(pairs)
            if 1 < len(pairs) == len(names) == len(set(names.values())):
                return column._replace(values=[names.get(v, v) for v in column.values])
        return None

    def select_columns(self, tables: list[Table], may_guess: bool) -> list[LabelColumn]:
        """Apply the first rule that finds a column. Tables with a meaningful name come first."""
        named_tables = [table for table in tables if table.rank > Rank.OTHER]
        other_tables = [table for table in tables if table.rank == Rank.OTHER]
        has_labels_table = any(table.rank == Rank.LABELS for table in tables)
        if stated_names := self.files.settings.columns.label:
            for group in named_tables, other_tables:
                if columns := [c for t in group if (c := find_named_column(t, stated_names))]:
                    return columns
            raise LayoutError(describe_missing_column("label", stated_names, tables))
        for rule in self.find_evident_column, self.find_one_hot_columns:
            for group in [named_tables] if has_labels_table else [named_tables, other_tables]:
                if columns := [column for table in group if (column := rule(table))]:
                    return self.guess_columns(list_unread_tables(group, columns)) + columns
        return self.guess_columns(tables) if may_guess else []

    def is_overriding(self, table: Table) -> bool:
        """Whether a guessed column would replace class directories, which needs confirmation."""
        has_series = is_series(set(self.directory_labels.values()))
        return table.rank == Rank.OTHER and not has_series and self.has_class_directories(table)

    def find_evident_column(self, table: Table) -> LabelColumn | None:
        """Return the only column that is named like a label, or whose values name directories."""
        if column := find_named_column(table, []):
            return column
        columns = self.list_plausible_columns(table)
        if any(column.has_label_name for column in columns):
            return columns[0] if len(columns) == 1 and not self.is_overriding(table) else None
        matches = []
        for column in columns:
            names = [
                self.directory_names.get(value) or self.directory_names.get(normalize_name(value))
                for value in column.values
            ]
            if 2 * sum(map(bool, names)) > len(names):
                values = [name or value for name, value in zip(names, column.values, strict=True)]
                matches.append(column._replace(values=values))
        return matches[0] if len(matches) == 1 else None

    def find_one_hot_columns(self, table: Table) -> LabelColumn | None:
        columns = [column for column in self.list_plausible_columns(table) if column.is_one_hot]
        return columns[0] if columns and not self.is_overriding(table) else None

    def guess_columns(self, tables: list[Table]) -> list[LabelColumn]:
        """Use a table's only categorical column, unless class directories compete with it."""
        for table in tables:
            # The columns of an unlabeled test split are features.
            if table.rank < Rank.LABELS and {row.file_split for row in table.rows} == {"test"}:
                continue
            if not (columns := self.list_plausible_columns(table)):
                continue
            has_directories = self.has_class_directories(table)
            is_location = all(column.is_location for column in columns)
            if has_directories and is_location:
                continue
            if len(columns) > 1 or is_location or (has_directories and table.rank < Rank.LABELS):
                raise self.describe_ambiguity(table, has_directories)
            namesakes = [find_named_column(t, columns[0].names) for t in tables if t is not table]
            return [*columns, *(c for c in namesakes if c and c.table.rank >= table.rank)]
        return []

    def describe_ambiguity(self, table: Table, has_directories: bool) -> LayoutError:
        columns = sorted(
            self.list_candidates(table),
            key=lambda column: (not column.has_label_name, column.is_location, len(column.classes)),
        )
        remedies: Remedies = {}
        selection: dict[str, object] = {}
        if table.rank == Rank.OTHER and (has_directories or len(self.files.tables) > 1):
            selection = {"label_tables": escape_paths(table.files)}
        for column in columns[:MAX_SUGGESTED_COLUMNS]:
            name = column.names if column.is_one_hot else column.names[0]
            description = f"If the classes are {format_names(sorted(column.classes))}"
            remedies[f"{description}, in the column {format_names(column.names)}"] = selection | {
                "columns": {"label": name}
            }
        names = ", ".join(f"{name:.80}" for c in columns[:20] for name in c.names[:20])
        message = (
            f"{table.name} names the images, but it is ambiguous whether the labels are in "
            f"{'one of its columns' if len(columns) > 1 else 'its column'} {names}"
        )
        if has_directories:
            classes = format_names(sorted(set(self.directory_labels.values())))
            message += f", or in the directories {classes}"
            remedies["If the directories are the classes"] = {"label_tables": []}
        if len(list_binary_columns(columns)) > 1:
            message += f". The rows do not each have one binary column set. {MULTI_LABEL_HINT[:-1]}"
        return LayoutError(f"{message}.", remedies)


def list_unread_tables(tables: list[Table], columns: list[LabelColumn]) -> list[Table]:
    """Return the tables that must also have labels, if their column has another name."""
    paths = {row.image.path for column in columns for row in column.table.rows}
    return [
        table
        for table in tables
        if all(column.table is not table for column in columns)
        and (
            table.rank == Rank.LABELS
            or any(row.file_split == "train" and row.image.path not in paths for row in table.rows)
        )
    ]


def describe_missing_column(role: str, names: list[str], tables: list[Table]) -> str:
    headers = [f"{table.name} has {', '.join(table.header[:20])}" for table in tables[:3]]
    return (
        f"columns.{role} in source.yaml is {', '.join(names)}, but no table of the images has "
        f"{'that column' if len(names) == 1 else 'those columns'}. "
        f"{''.join(f'{header}. ' for header in headers)}Correct it."
    )
