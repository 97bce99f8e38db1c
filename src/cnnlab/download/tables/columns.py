"""The column names that denote a role."""

import re
from collections.abc import Iterable
from itertools import islice

from cnnlab.download.file_types import normalize_name

# In order of precedence, after normalize_name.
COLUMN_ALIASES = {
    "path": ["path", "filepath", "imagepath", "file", "filename", "image", "imagename", "imageid"],
    "label": ["label", "labels", "class", "classname", "category"],
    "split": ["split", "set", "subset", "partition"],
    "group": ["group", "groupid", "patient", "patientid", "subject", "subjectid"],
}
GROUP_NAME = re.compile(
    r"(group|patient|subject|participant)(id|no|number|code|name)?"
    r"|(lesion|case|study|exam|video|slide|specimen|session|scene|sequence)(u?id|no|number|code)"
)
TRUE_VALUES, FALSE_VALUES = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
MAX_HEADER_ROW = 50  # title rows may precede the header


def find_alias(header: list[str], role: str) -> int | None:
    names = list(map(normalize_name, header))
    return next((names.index(alias) for alias in COLUMN_ALIASES[role] if alias in names), None)


def is_standard_header(row: list[str]) -> bool:
    return find_alias(row, "path") is not None and find_alias(row, "label") is not None


def find_standard_header(rows: Iterable[list[str]]) -> int | None:
    """Return the index of the first row that has the columns path and label."""
    first_rows = enumerate(islice(rows, MAX_HEADER_ROW))
    return next((index for index, row in first_rows if is_standard_header(row)), None)


def find_stated_column(header: list[str], name: str | None) -> int | None:
    """`name` is from source.yaml. A column without a header is named by its 1-based number."""
    names = list(map(normalize_name, header))
    return names.index(key) if name and (key := normalize_name(name)) in names else None
