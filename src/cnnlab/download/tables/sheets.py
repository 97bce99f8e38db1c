"""Parse delimited text, lists and spreadsheets into rows of text."""

import csv
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import webencodings
from python_calamine import CalamineError, CalamineWorkbook

from cnnlab.download.file_types import get_suffix
from cnnlab.download.layout_settings import LayoutError
from cnnlab.download.tables.columns import MAX_HEADER_ROW, find_standard_header

DELIMITERS = ",;\t|"
SAMPLE_SIZE = 300
LIST_SEPARATOR = "|"
MAX_SAMPLED_LINE_LENGTH = 100_000  # below csv.field_size_limit

Splitter = Callable[[str], list[str]]
# A space also occurs in paths and labels, so it may separate all cells, only two, or none.
LIST_SPLITTERS: list[Splitter] = [
    str.split,
    partial(str.split, maxsplit=1),
    partial(str.rsplit, maxsplit=1),
    lambda line: [line.strip().strip('"')],
]

ImagePredicate = Callable[[str], bool]  # whether a cell names an image


class Sheet(NamedTuple):
    path: str
    rows: list[list[str]]
    name: str = ""  # in a workbook with several sheets
    has_header: bool = False  # the format defines the first row as the column names
    class_columns: tuple[str, ...] = ()  # the columns that the format declares as labels
    error: str = ""  # a syntax error, which matters only if the sheet names images


def sample_rows[T](rows: list[T]) -> list[T]:
    """Return the first rows, and others at even intervals."""
    stride = len(rows) // SAMPLE_SIZE + 1
    return rows[:MAX_HEADER_ROW] + rows[MAX_HEADER_ROW::stride]


def format_cell(cell: object) -> str:
    """Spreadsheets store integers as floats, but the label 7 must not become 7.0."""
    if isinstance(cell, list):
        return LIST_SEPARATOR.join(map(format_cell, cell))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else str(cell)  # NaN is a missing value


def decode_text(path: str, content: bytes) -> tuple[str, str]:
    """Return the text, and the value for `Sheet.error`."""
    text, _ = webencodings.decode(content, webencodings.UTF8, errors="replace")
    error = f"{path} is not UTF-8 or UTF-16. Save it as CSV UTF-8, or as xlsx."
    return text, error if "\N{REPLACEMENT CHARACTER}" in text else ""


def read_workbook_sheets(path: str, content: bytes, _: ImagePredicate) -> Iterator[Sheet]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=get_suffix(path) != ".ods")
            rows = [list(map(format_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
            # A vertically merged cell stores its value only in the first row.
            for (top, left), (bottom, _right) in sheet.merged_cell_ranges or []:
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield Sheet(path, rows, name if len(workbook.sheet_names) > 1 else "")
    except CalamineError as error:
        raise LayoutError(f"{path} cannot be read: {error}. Save it again, or remove it.") from None


def read_text_sheets(path: str, content: bytes, names_image: ImagePredicate) -> Iterator[Sheet]:
    """Use the first delimiter that gives a standard header, or else the most image names."""
    text, error = decode_text(path, content)
    lines = text.splitlines()
    sample = [line[:MAX_SAMPLED_LINE_LENGTH] for line in sample_rows(lines)]
    delimiters = [delimiter for delimiter in DELIMITERS if delimiter in text]
    splitters: list[Splitter] = [partial(split_line, delimiter) for delimiter in delimiters]
    splitters += LIST_SPLITTERS
    for delimiter, splitter in zip(delimiters, splitters, strict=False):
        if find_standard_header(map(splitter, sample)) is not None:
            yield parse_delimited_text(path, text, delimiter, error)
            return
    scores = [score_rows(list(map(splitter, sample)), names_image) for splitter in splitters]
    best = scores.index(max(scores))
    if not any(scores[best]):
        return
    if best < len(delimiters):
        yield parse_delimited_text(path, text, delimiters[best], error)
    else:
        rows = [[] if line.startswith("#") else splitters[best](line) for line in lines]
        yield Sheet(path, rows, error=error)


def split_line(delimiter: str, line: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def score_rows(rows: list[list[str]], names_image: ImagePredicate) -> tuple[int, int, bool]:
    """Return the counts of rows that name an image by text and at all, and whether they align."""
    matches = [(row, cells) for row in rows if (cells := list(filter(names_image, row)))]
    text_count = sum(not all(map(is_number, cells)) for _, cells in matches)
    return text_count, len(matches), len({len(row) for row, _ in matches}) == 1


def is_number(cell: str) -> bool:
    """A bare number may name an image, such as 7.jpg, but often does so by coincidence."""
    return cell.strip().isdigit()


def parse_delimited_text(path: str, text: str, delimiter: str, error: str) -> Sheet:
    rows: list[list[str]] = []
    lines = io.StringIO(text, newline="")
    try:
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        error = f"{path}, row {len(rows) + 1}, has an unmatched quote. Remove it."
        rows = [line.replace('"', "").split(delimiter) for line in text.splitlines()]
    return Sheet(path, rows, error=error)
