"""A table whose rows are resolved to images."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from cnnlab.download.file_types import list_parents
from cnnlab.download.layout_settings import LayoutError, Remedies, escape_paths, format_names
from cnnlab.download.manifest import ManifestEntry

ROLES = ["path", "label", "split", "group"]


class Rank(IntEnum):
    """What a table's name says about it. Labels of a higher rank take precedence."""

    OTHER = 0  # it may contain a model's predictions, or only a subset
    SPLIT = 1  # train.csv, or train/metadata.jsonl
    LABELS = 2  # named labels, or listed in label_tables


class Row(NamedTuple):
    file: str
    number: int  # 1-based, as in a spreadsheet
    cells: list[str]  # one for each column
    file_split: str  # the split that the name of the file or sheet denotes
    matches: list[ManifestEntry]  # several if the path is ambiguous

    @property
    def image(self) -> ManifestEntry:
        return self.matches[0]

    @property
    def location(self) -> str:
        return f"{self.file}, row {self.number}"


@dataclass(kw_only=True, eq=False)
class Table:
    """Files with the same header and rank are one table, since a shard may have only one class."""

    files: list[str]
    header: list[str]  # a column without a name has its 1-based number
    rank: Rank
    is_standard: bool  # a CSV file or a spreadsheet with the columns path and label
    class_columns: tuple[str, ...]
    path_column: int
    split_column: int | None
    rows: list[Row] = field(default_factory=list)
    missing_rows: list[Row] = field(default_factory=list)  # they name no image of the dataset
    used_columns: dict[str, list[int]] = field(default_factory=dict)  # by role
    is_superseded: bool = False  # by a label table of a higher rank

    @property
    def name(self) -> str:
        return format_names(self.files)

    def get_values(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def list_free_columns(self) -> list[int]:
        assigned = self.path_column, self.split_column
        return [column for column in range(len(self.header)) if column not in assigned]

    def suggest_ignoring(self) -> Remedies:
        return {f"If {self.name} is not needed": {"ignore": escape_paths(self.files)}}

    def use_columns(self, role: str, columns: list[int]) -> None:
        """Record that `role` is read from the table, which requires unambiguous paths."""
        self.used_columns |= {"path": [self.path_column], role: columns}
        if row := next((row for row in self.rows if len(row.matches) > 1), None):
            first, second = (image.path for image in row.matches[:2])
            raise LayoutError(
                f"{row.location}: {row.cells[self.path_column]} matches both {first} and {second}. "
                "Write the path relative to the table's directory.",
                suggest_ignoring_directories(first, second),
            )

    def describe_usage(self) -> str:
        if self.is_superseded:
            return "not read, because another table has the labels"
        if not self.used_columns:
            return "names images, but gives them no label, split or group"
        used = [self.header[index] for role in ROLES for index in self.used_columns.get(role, [])]
        skipped = [
            name
            for column, name in enumerate(self.header)
            if name not in used and any(row.cells[column] for row in self.rows)
        ]
        description = f"read the column{'s' * (len(used) > 1)} {', '.join(used)}"
        if self.used_columns.get("split") == []:
            description += ", and the split in its path"
        return description + f"; skipped {', '.join(skipped)}" * bool(skipped)


def suggest_ignoring_directories(*paths: str) -> Remedies:
    """Suggest to ignore each of the directories at which `paths` diverge."""
    levels = zip(*map(list_parents, paths), strict=False)
    depth = next((depth for depth, names in enumerate(levels, 1) if len(set(names)) > 1), 0)
    directories = ["/".join(path.split("/")[:depth]) for path in paths if depth]
    return {
        f"If the table does not describe {directory}": {"ignore": escape_paths([directory])}
        for directory in directories
    }
