"""CSV files that are safe from formula injection, and whose text columns round-trip."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from cnnlab.core.files import write_text

# A spreadsheet evaluates a cell with such a prefix, unless it is a signed number.
FORMULA_PATTERN = re.compile(r"(?![+-][\d.]+\Z)'*[=+\-@\t\r]")


def escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA_PATTERN.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA_PATTERN.match(cell[1:]) else cell


def format_csv(table: pd.DataFrame, header: bool = True) -> str:
    text_columns = {
        name: table[name].map(escape_formula) for name in table.select_dtypes(exclude="number")
    }
    # QUOTE_MINIMAL quotes a line feed, but not a carriage return.
    has_carriage_return = any(
        "\r" in str(cell) for column in text_columns.values() for cell in column.unique()
    )
    return table.assign(**text_columns).to_csv(
        quoting=csv.QUOTE_NONNUMERIC if has_carriage_return else csv.QUOTE_MINIMAL,
        index=False,
        header=header,
        float_format="%.7g",
        lineterminator="\n",
    )


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, format_csv(table))


def read_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    """`text_columns` are read as strings, so that values such as 007 and NA are preserved."""
    numeric_columns = pd.read_csv(path, nrows=0).columns.difference(text_columns)
    return pd.read_csv(
        path,
        converters=dict.fromkeys(text_columns, unescape_formula),
        keep_default_na=False,
        na_values={name: [""] for name in numeric_columns},
    )
