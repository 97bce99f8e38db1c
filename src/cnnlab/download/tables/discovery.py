"""Find every table that names images, whatever its name, format and columns."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from cnnlab.download.file_types import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    LIST_SUFFIXES,
    WORKBOOK_SUFFIXES,
    get_stem,
    get_suffix,
    list_parents,
    normalize_name,
)
from cnnlab.download.layout_settings import (
    LayoutError,
    LayoutSettings,
    compile_globs,
    escape_paths,
)
from cnnlab.download.split_names import (
    SplitDirectories,
    get_stated_splits,
    parse_split_name,
    search_split_word,
)
from cnnlab.download.tables.columns import COLUMN_ALIASES, find_alias, is_standard_header
from cnnlab.download.tables.json_sheets import read_json_sheets
from cnnlab.download.tables.lookup import ImageIndex
from cnnlab.download.tables.sheets import (
    ImagePredicate,
    Sheet,
    read_text_sheets,
    read_workbook_sheets,
)
from cnnlab.download.tables.structure import Structure, find_split_column, find_structure
from cnnlab.download.tables.table import Rank, Row, Table

SHEET_READERS: dict[str, Callable[[str, bytes, ImagePredicate], Iterator[Sheet]]] = {
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook_sheets),
    **dict.fromkeys(DELIMITED_SUFFIXES | LIST_SUFFIXES, read_text_sheets),
    **dict.fromkeys(JSON_SUFFIXES, read_json_sheets),
}
STANDARD_SUFFIXES = WORKBOOK_SUFFIXES | DELIMITED_SUFFIXES
SUBMISSION_NAME = re.compile(r"submission|sample.?sub", re.IGNORECASE)  # placeholder labels
# test_predictions.csv is a model's output, not the test split.
OUTPUT_NAME = re.compile(
    r"(?<![a-z])(pred|prediction|result|output|error|score|metric|history|log)s?(?![a-z])", re.I
)
MIN_SIDECAR_COUNT = 10
MIN_LISTED_FRACTION = 0.1


def search_file_split(path: str) -> str:
    """Return the split that a file's own name denotes, or ""."""
    return "" if OUTPUT_NAME.search(get_stem(path)) else search_split_word(get_stem(path))


def is_named_labels(path: str) -> bool:
    return get_stem(path).lower() == "labels" and get_suffix(path) not in LIST_SUFFIXES


def has_standard_format(path: str) -> bool:
    return get_suffix(path) in STANDARD_SUFFIXES or path.lower().endswith("labels.txt")


@dataclass(frozen=True, kw_only=True)
class TableFinder:
    settings: LayoutSettings
    index: ImageIndex
    split_directories: SplitDirectories
    image_count: int  # outside the test directories, which are often unlabeled

    def read_sheets(self, annotations: dict[str, Callable[[], bytes]]) -> Iterator[Sheet]:
        paths = [path for path in annotations if get_suffix(path) in SHEET_READERS]
        # A detection dataset has a file for each image, which names no other image.
        sidecars = {path for path in paths if self.index.has_name(get_stem(path))}
        for path in paths:
            if path not in sidecars or len(sidecars) < MIN_SIDECAR_COUNT:
                read_file = SHEET_READERS[get_suffix(path)]
                yield from read_file(path, annotations[path](), self.create_predicate(path))

    def create_predicate(self, path: str) -> ImagePredicate:
        return partial(self.index.names_image, table_directory=posixpath.dirname(path))

    def find_tables(self, sheets: Iterator[Sheet]) -> list[Table]:
        """Return the tables in order of decreasing rank."""
        tables: dict[object, Table] = {}
        for sheet in sheets:
            if table := self.create_table(sheet):
                key = table.rank, table.is_standard, table.path_column, table.split_column
                if (merged := tables.setdefault((*key, *table.header), table)) is not table:
                    merged.files += [sheet.path] * (merged.files[-1] != sheet.path)
                    merged.rows += table.rows
                    merged.missing_rows += table.missing_rows
        return sorted(tables.values(), key=lambda table: -table.rank)

    def create_table(self, sheet: Sheet) -> Table | None:
        """Return None unless the sheet names images."""
        path, file_split = sheet.path, self.infer_file_split(sheet)
        rank = self.get_rank(path, file_split)
        if rank != Rank.LABELS and SUBMISSION_NAME.search(get_stem(path)):
            return None
        is_named = rank == Rank.LABELS or bool(search_file_split(path))
        structure = find_structure(
            sheet, self.create_predicate(path), self.settings.columns, is_named
        )
        if not structure:
            return None
        width = len(structure.header)
        numbered_rows = {
            number: [cell.strip() for cell in row[:width]] + [""] * (width - len(row))
            for number, row in enumerate(sheet.rows, 1)
            if number > structure.first_row and any(cell.strip() for cell in row)
        }
        table = Table(
            files=[path],
            header=structure.header,
            rank=rank,
            is_standard=has_standard_format(path) and is_standard_header(structure.header),
            class_columns=sheet.class_columns,
            path_column=structure.path_column,
            split_column=find_split_column(
                path, structure, list(numbered_rows.values()), self.settings.columns
            ),
        )
        for number, cells in numbered_rows.items():
            self.add_row(table, Row(path, number, cells, file_split, []))
        if not (
            table.is_standard
            or self.is_relevant(table, structure.has_numeric_paths and not is_named)
        ):
            return None
        if error := sheet.error or find_syntax_error(sheet, structure):
            raise LayoutError(error, {} if table.is_standard else table.suggest_ignoring())
        return table

    def add_row(self, table: Table, row: Row) -> None:
        split = row.file_split
        if table.split_column is not None:
            split = search_split_word(row.cells[table.split_column]) or split
        cell, directory = row.cells[table.path_column], posixpath.dirname(row.file)
        if not (matches := self.index.find_images(cell, directory, split, row.cells)):
            table.missing_rows.append(row)
        elif matches[0].status == "used":
            table.rows.append(row._replace(matches=matches[:2]))

    def is_relevant(self, table: Table, has_bare_numbers: bool) -> bool:
        """Whether the table is about the images, rather than mentioning a few by coincidence."""
        count = len(set(table.get_values(table.path_column)))
        if has_bare_numbers:
            [path] = table.files
            nearby_count = self.index.directory_counts[posixpath.dirname(path)] or self.image_count
            return 2 * count >= min(nearby_count, self.image_count or nearby_count)
        if len(table.rows) >= len(table.missing_rows):
            return count >= (2 if table.rank == Rank.OTHER else 1)
        return count >= max(2, MIN_LISTED_FRACTION * self.image_count)

    def infer_file_split(self, sheet: Sheet) -> str:
        """Return the split of train.csv, train/labels.csv or a sheet named train, or ""."""
        stem = get_stem(sheet.path)
        if (split := get_stated_splits(self.settings).get(stem.casefold())) is not None:
            return split
        if OUTPUT_NAME.search(stem):
            return ""
        parent = "".join(list_parents(sheet.path)[-1:])
        return (
            search_split_word(sheet.name)
            or search_split_word(stem)
            or self.split_directories.get_split(parent)
            or parse_split_name(parent)
        )

    def get_rank(self, path: str, file_split: str) -> Rank:
        stated = self.settings.label_tables
        if is_named_labels(path) if stated is None else compile_globs(stated)(path):
            return Rank.LABELS
        return Rank.SPLIT if file_split else Rank.OTHER

    def check_named_tables(self, paths: list[str], tables: list[Table]) -> None:
        """A table that is named labels, or that source.yaml names, must name images."""
        table_paths = {path for table in tables for path in table.files}
        for key in "label_tables", "split_lists":
            for pattern in getattr(self.settings, key) or []:
                if not any(map(compile_globs([pattern]), table_paths)):
                    raise LayoutError(
                        f"{key} in source.yaml has {pattern}, but no such file names images. "
                        "Correct the name, or the file's paths."
                    )
        named_paths = [p for p in paths if is_named_labels(p) and has_standard_format(p)]
        if (
            self.settings.label_tables is None
            and named_paths
            and table_paths.isdisjoint(named_paths)
        ):
            raise LayoutError(
                f"{named_paths[0]} has no header row with the columns path and label, and no "
                "column names the images. Correct it.",
                {"If it is not a label table": {"ignore": escape_paths(named_paths)}},
            )


def find_syntax_error(sheet: Sheet, structure: Structure) -> str:
    names = list(map(normalize_name, structure.header))
    for role in COLUMN_ALIASES:
        if (column := find_alias(names, role)) is not None and names.count(names[column]) > 1:
            return f"{sheet.path} has two columns named {names[column]}. Rename one."
    for number, row in enumerate(sheet.rows, 1):
        if number > structure.first_row and any(cell.strip() for cell in row[len(names) :]):
            return (
                f"{sheet.path}, row {number}, has more cells than the header. "
                "Quote any value that contains the delimiter."
            )
    return ""
