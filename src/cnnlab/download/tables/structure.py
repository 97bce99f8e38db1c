"""Locate a sheet's header and its column of image names, by its content."""

import re
from typing import NamedTuple

from cnnlab.download.file_types import (
    IMAGE_SUFFIXES,
    get_stem,
    get_suffix,
    normalize_name,
    split_words,
)
from cnnlab.download.layout_settings import Columns
from cnnlab.download.split_names import EVALUATION, search_split_word
from cnnlab.download.tables.columns import (
    MAX_HEADER_ROW,
    TRUE_VALUES,
    find_alias,
    find_standard_header,
    find_stated_column,
)
from cnnlab.download.tables.sheets import ImagePredicate, Sheet, is_number, sample_rows

IDENTIFIER_WORDS = {
    *("id", "index", "idx", "number", "no", "name", "fname", "file", "filename", "path", "key"),
    *("image", "imageid", "imagename", "filepath", "img", "photo", "picture", "sample"),
}
NON_IDENTIFIER_WORDS = {"class", "label", "category", "epoch", "step", "iteration"}
SPLIT_FLAG = re.compile(r"(?:is|in)(train|training|val|valid|validation|test)(?:image|img|set)?")


class Structure(NamedTuple):
    first_row: int  # the index after the header
    header: list[str]  # a column without a name has its 1-based number
    path_column: int
    has_numeric_paths: bool


def find_structure(
    sheet: Sheet, names_image: ImagePredicate, stated: Columns, is_named: bool
) -> Structure | None:
    """Return None if the sheet has neither a standard header nor a column of image names.

    `is_named` is whether the file's name, such as train.csv, says that it lists images.
    """
    rows = sheet.rows
    header_row = 0 if sheet.has_header else find_standard_header(rows)
    matches: dict[int, set[str]] = {}
    for row in sample_rows(rows if header_row is None else rows[header_row + 1 :]):
        for column, cell in enumerate(row):
            if names_image(cell):
                matches.setdefault(column, set()).add(cell)
    max_count = max(map(len, matches.values()), default=0)
    is_numeric = {
        column: 2 * sum(map(is_number, cells)) > len(cells)
        for column, cells in sorted(matches.items())
        if 2 * len(cells) >= max_count
    }
    if header_row is None:
        if not is_numeric:
            return None
        header_row = infer_header_row(
            rows, min(is_numeric, key=is_numeric.__getitem__), names_image
        )

    if header_row is None:
        names = [""] * max(map(len, rows))
    else:
        names = [cell.strip() for cell in rows[header_row]]
    header = [name or str(number) for number, name in enumerate(names, 1)]
    path_column = find_stated_column(header, stated.path)
    if path_column is None:
        path_column = select_path_column(names, is_numeric, is_named)
    if path_column is None:
        return None
    first_row = 0 if header_row is None else header_row + 1
    has_numeric_paths = is_numeric.get(path_column, False) and not stated.path
    return Structure(first_row, header, path_column, has_numeric_paths)


def infer_header_row(rows: list[list[str]], column: int, names_image: ImagePredicate) -> int | None:
    """Return the last row before the data, unless it is a title. `column` has the image names."""

    def get_path(row: list[str]) -> str:
        return "".join(row[column : column + 1]).strip()

    def count_cells(row: list[str]) -> int:
        return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)

    first_match = next(index for index, row in enumerate(rows) if names_image(get_path(row)))
    for index in reversed(range(min(first_match, MAX_HEADER_ROW))):
        path = get_path(rows[index])
        is_missing_image = re.search(r"[\d/\\]", path) or get_suffix(path) in IMAGE_SUFFIXES - {""}
        if count_cells(rows[index]) and not is_missing_image:
            return index if count_cells(rows[index]) >= count_cells(rows[first_match]) else None
    return None


def select_path_column(names: list[str], is_numeric: dict[int, bool], is_named: bool) -> int | None:
    """Select among the columns that name images. Numbers in a column such as epoch do not."""
    columns = [
        column
        for column in is_numeric
        if column < len(names)
        and (not is_numeric[column] or not names[column] or is_identifier(names[column], is_named))
    ]
    alias = find_alias(names, "path")
    if not columns:
        return alias if find_alias(names, "label") is not None else None
    return min(
        columns,
        key=lambda column: (
            column != alias,
            is_numeric[column],
            not is_identifier(names[column], False),
            normalize_name(names[column]) in ("", "index"),  # the row numbers that pandas writes
        ),
    )


def is_identifier(name: str, is_named: bool) -> bool:
    words = set(split_words(name))
    return bool(is_named or words & IDENTIFIER_WORDS) and not words & NON_IDENTIFIER_WORDS


def find_split_column(
    path: str, structure: Structure, rows: list[list[str]], stated: Columns
) -> int | None:
    """Return a column that is named like a split column, or whose values are all split names."""
    header = structure.header
    if "split" in stated.model_fields_set:
        return find_stated_column(header, stated.split)
    labels = [find_stated_column(header, name) for name in stated.label]
    if (alias := find_alias(header, "split")) is not None and alias not in labels:
        return alias
    assigned = structure.path_column, find_alias(header, "label"), *labels
    for column, name in enumerate(header):
        if column not in assigned and is_split_column(name, [row[column] for row in rows]):
            return column
    # The codes of list_eval_partition.txt, for example.
    if len(header) == 2 and {"split", "splits", "partition"} & {*split_words(get_stem(path))}:
        column = 1 - structure.path_column
        is_one_split = search_split_word(get_stem(path)) not in ("", EVALUATION)
        return None if column in assigned or is_one_split else column
    return None


def is_split_column(name: str, cells: list[str]) -> bool:
    values = set(cells) - {""}
    if flag := SPLIT_FLAG.fullmatch(normalize_name(name)):
        # An is_valid that is mostly true marks usable images, not the validation split.
        is_majority = 2 * sum(cell.lower() in TRUE_VALUES for cell in cells) > len(cells)
        return len(values) == 2 and (flag[1].startswith("train") or not is_majority)
    splits = {value: search_split_word(value) for value in values} if len(values) < 10 else {}
    found = set(splits.values())
    if found - {""} > {"train"}:  # a misspelled value must become an error, not hide the column
        return 2 * sum(bool(splits[cell]) for cell in cells if cell) > sum(map(bool, cells))
    return all(cells) and bool(found) and found.isdisjoint(["", "train"]) and values != {"valid"}
