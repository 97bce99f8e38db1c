"""Label tables: the labels come from a table that names the images."""

import re

from cnnlab.download.file_types import normalize_name
from cnnlab.download.layout_settings import LayoutError, Remedies, escape_paths, format_names
from cnnlab.download.manifest import ManifestEntry
from cnnlab.download.readers.base import DatasetFiles
from cnnlab.download.readers.directories import locate_classes
from cnnlab.download.readers.label_selection import (
    MULTI_LABEL_HINT,
    LabelSelector,
    describe_missing_column,
)
from cnnlab.download.tables.columns import find_stated_column
from cnnlab.download.tables.label_columns import LabelColumn
from cnnlab.download.tables.lookup import normalize_path, split_path
from cnnlab.download.tables.sheets import LIST_SEPARATOR
from cnnlab.download.tables.table import Rank, Row

MIN_COMBINED_FRACTION = 0.1  # of the labels, since `tiger cat` may be a class next to both words


def read_label_tables(files: DatasetFiles) -> None:
    settings = files.settings
    check_stated_columns(files)
    if settings.class_level or settings.has_label_pattern or settings.label_tables == []:
        return
    tables = [t for t in files.tables if t.rank == Rank.LABELS or not settings.label_tables]
    if not (tables or settings.columns.label):
        return
    selector = LabelSelector(files, find_directory_labels(files))
    agreeing = {
        table: column for table in tables if (column := selector.find_agreeing_column(table))
    }
    tables = [table for table in tables if table not in agreeing]
    if columns := selector.select_columns(tables, may_guess=not agreeing):
        apply_label_columns(files, columns, selector.directory_labels)
        return
    for table, column in agreeing.items():
        files.notes |= dict.fromkeys(table.files, "agrees with the class directories")
        labeled_rows = zip(table.rows, column.values, strict=True)
        if others := [p for p in labeled_rows if p[0].image.path not in selector.directory_labels]:
            table.use_columns("label", column.indices)
            for row, label in others:
                row.image.label = label


def check_stated_columns(files: DatasetFiles) -> None:
    for role in "path", "split", "group":
        name = getattr(files.settings.columns, role)
        if name and all(find_stated_column(t.header, name) is None for t in files.tables):
            raise LayoutError(describe_missing_column(role, [name], files.tables))


def find_directory_labels(files: DatasetFiles) -> dict[str, str]:
    """Return the label that each image would have without tables, if that is unambiguous."""
    try:
        return {path: location.label for path, location in locate_classes(files).items()}
    except LayoutError:
        return {}


def apply_label_columns(
    files: DatasetFiles, columns: list[LabelColumn], directory_labels: dict[str, str]
) -> None:
    best_rank = max(column.table.rank for column in columns)
    listed_paths = {
        row.image.path for c in columns if c.table.rank == best_rank for row in c.table.rows
    }
    columns = [
        column
        for column in columns
        if column.table.rank == best_rank
        or listed_paths.isdisjoint(row.image.path for row in column.table.rows)
    ]
    label_tables = [column.table for column in columns]
    for table in files.tables:
        table.is_superseded = table.is_standard and table.rank == Rank.OTHER < best_rank

    rows: dict[str, Row] = {}
    for column in columns:
        table = column.table
        table.use_columns("label", column.indices)
        if column.is_one_hot or not files.settings.columns.label:
            check_single_labels(column)
        if table.rank < (Rank.SPLIT if table.is_standard else Rank.LABELS):
            check_directory_agreement(column, directory_labels)
        assign_labels(column, rows)
    check_label_case(label_tables[0].name, {row.image.label for row in rows.values()})

    exclude_unlisted_images(files, columns, rows, directory_labels)
    for row in rows.values():
        if not row.image.label:
            row.image.exclude_entry("rejected", f"{row.location}: no label")
    for table in label_tables:
        for row in table.missing_rows:
            files.images.append(
                entry := ManifestEntry(normalize_path(row.cells[table.path_column]))
            )
            entry.exclude_entry("broken", f"{row.location}: no such image in the table's directory")


def assign_labels(column: LabelColumn, rows: dict[str, Row]) -> None:
    """Label the images, and record the row of each in `rows`. Repeated rows must agree."""
    for row, label in zip(column.table.rows, column.values, strict=True):
        image = row.image
        if not image.label:
            image.label, rows[image.path] = label, row
        elif label and label != image.label:
            first = rows[image.path]
            conflict = (
                f"{image.path} has the label {image.label!r} in {first.location}, and {label!r} "
                f"in {row.location}"
            )
            if first.file == row.file:
                raise LayoutError(f"{conflict}. {MULTI_LABEL_HINT} Keep one label for each image.")
            raise LayoutError(
                f"several label tables disagree: {conflict}.",
                {
                    f"If {wrong} has the wrong labels": {"ignore": escape_paths([wrong])}
                    for wrong in (row.file, first.file)
                },
            )


def check_single_labels(column: LabelColumn) -> None:
    """Refuse cells that list several labels, such as `cat|dog`."""
    classes = column.classes

    def is_combination(label: str, separator: str) -> bool:
        parts = re.split(separator, label)
        return len(parts) > 1 and (classes.issuperset(parts) or column.names == ["tags"])

    combined = [label for label in classes if is_combination(label, r"\s+")]
    if len(combined) < MIN_COMBINED_FRACTION * len(classes):
        combined = []
    combined += [
        label
        for label in classes
        if LIST_SEPARATOR in label
        or is_combination(label, r"\s*[,;]\s*")
        or re.fullmatch(r"\[.+,.+\]", label)
    ]
    if combined:
        row = column.table.rows[column.values.index(label := min(combined))]
        remedies: Remedies = {
            "If each combination is a class": {"columns": {"label": column.names[0]}}
        }
        raise LayoutError(
            f"{row.location}: {row.image.path} has several labels, {label!r}. {MULTI_LABEL_HINT} "
            "Keep one label for each image.",
            {} if column.is_one_hot else remedies,
        )


def suggest_using_or_ignoring(
    columns: list[LabelColumn], directory_labels: dict[str, str]
) -> Remedies:
    paths = [path for column in columns for path in column.table.files]
    remedies = {f"If {format_names(paths)} has the labels": {"label_tables": escape_paths(paths)}}
    if directory_labels:
        remedies["If the directories are the classes"] = {"ignore": escape_paths(paths)}
    return remedies


def check_directory_agreement(column: LabelColumn, directory_labels: dict[str, str]) -> None:
    """A table that mostly repeats the class directories may contain a model's predictions."""
    rows = [
        (row, label)
        for row, label in zip(column.table.rows, column.values, strict=True)
        if row.image.path in directory_labels
    ]
    conflicts = [
        (row, label)
        for row, label in rows
        if normalize_name(label) not in map(normalize_name, split_path(row.image.path)[:-1])
    ]
    if 0 < len(conflicts) <= len(rows) / 2:
        row, label = conflicts[0]
        raise LayoutError(
            f"{row.file} contradicts the class directories: in row {row.number}, "
            f"{column.names[0]} is {label!r} for {row.image.path}.",
            suggest_using_or_ignoring([column], directory_labels),
        )


def exclude_unlisted_images(
    files: DatasetFiles,
    columns: list[LabelColumn],
    rows: dict[str, Row],
    directory_labels: dict[str, str],
) -> None:
    """A split that no table describes keeps its class directories, as in Tiny ImageNet."""
    infer_split, table = files.split_directories.infer_split, columns[0].table
    listed_splits = {infer_split(row.image, row.image.label) for row in rows.values()}
    is_complete = not rows or (
        table.rank == Rank.LABELS and not all(row.file_split for row in table.rows)
    )
    unlisted, retained = list[ManifestEntry](), list[ManifestEntry]()
    for image in files.list_used_images():
        if image.path not in rows:
            is_described = is_complete or infer_split(image) in listed_splits
            has_class = not is_described and image.path in directory_labels
            (retained if has_class else unlisted).append(image)

    expected_count = len(rows) + sum(not rows or infer_split(i) in listed_splits for i in unlisted)
    if table.rank == Rank.OTHER and 2 * (len(rows) + len(table.missing_rows)) < expected_count:
        raise LayoutError(
            f"{table.name} lists fewer than half of the images.",
            suggest_using_or_ignoring(columns, directory_labels),
        )
    table_classes = {row.image.label.casefold() for row in rows.values()}
    directory_classes = {directory_labels[image.path].casefold() for image in retained}
    if table_classes.isdisjoint(directory_classes):
        if len(directory_classes) > 1:
            raise LayoutError(
                f"{table.name} has the labels {format_names(sorted(table_classes))}, but the other "
                f"splits have the class directories {format_names(sorted(directory_classes))}. "
                "Use the same names in both.",
                table.suggest_ignoring(),
            )
        unlisted += retained
    for image in unlisted:
        image.exclude_entry("rejected", "not in the table")


def check_label_case(table_name: str, labels: set[str]) -> None:
    """Cat and cat may be a typo or two classes. Single letters are taken to be two classes."""
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        if len(label) > 1 and (other := spellings.setdefault(label.casefold(), label)) != label:
            raise LayoutError(
                f"{table_name}: the labels {other!r} and {label!r} differ only in letter case. "
                "Use one spelling, or rename one class."
            )
