"""The keys of source.yaml that state a dataset's layout, and the error that suggests them."""

import fnmatch
import glob
import io
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt
from ruamel.yaml import YAML, YAMLError

from cnnlab.core.errors import UserError
from cnnlab.core.schema import Schema, parse_schema
from cnnlab.download.file_types import ARCHIVE_SUFFIX, normalize_unicode

SOURCE_FILE = "source.yaml"
PATTERN_GROUPS = {"label", "split", "group"}
MAX_LISTED_NAMES = 4

# YAML reads the column name 2 and the split value true as integers.
Name = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int) else v)]
WrapScalar = BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)
Names = Annotated[list[Name], WrapScalar]
Remedies = dict[str, dict[str, Any]]  # a description -> the keys to add to source.yaml


class Columns(Schema):
    """A column's name or 1-based number. An explicit null for `split` or `group` reads none."""

    path: Name | None = None
    label: Names = []  # several for one-hot columns
    split: Name | None = None
    group: Name | None = None


class LayoutSettings(Schema):
    title: str = ""
    credit: str = ""
    licence: str = ""
    ignore: Names = []
    label_tables: Names | None = None
    split_lists: Names | None = None
    columns: Columns = Columns()
    splits: dict[Name, Literal["train", "validation", "test"] | None] = {}
    class_level: Annotated[list[PositiveInt], WrapScalar, Field(max_length=16)] = []
    pattern: str = ""
    masks: bool = True

    def check_consistency(self) -> None:
        try:
            groups = re.compile(self.pattern).groupindex.keys()
        except re.error as error:
            raise ValueError(f"pattern is not a valid regular expression: {error}.") from None
        if self.pattern and not (groups and groups <= PATTERN_GROUPS):
            raise ValueError(
                "pattern must have one or more of the groups (?P<label>...), (?P<split>...) and "
                "(?P<group>...), and no other named group."
            )
        label_sources = [self.label_tables or self.columns.label, self.class_level]
        if sum(map(bool, [*label_sources, self.has_label_pattern])) > 1:
            raise ValueError(
                "only one of columns.label (with label_tables), class_level and a pattern with a "
                "label group can define the labels. Remove the others."
            )

    @property
    def has_label_pattern(self) -> bool:
        return "label" in re.compile(self.pattern).groupindex


class LayoutError(Exception):
    """`ingest_members` adds the dataset's path, and prints each remedy as a source.yaml."""

    def __init__(self, message: str, remedies: Remedies | None = None) -> None:
        super().__init__(message)
        self.remedies = remedies or {}


def parse_settings(content: bytes, location: object) -> LayoutSettings:
    """The file may be an archive member, so it is passed by content."""
    try:
        values = YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        raise UserError(f"{location} is not valid YAML:\n{error}") from None
    if isinstance(values, dict) and "files" in values:
        raise UserError(f"{location} lists files to download. Only the pipeline can read it.")
    return parse_schema(LayoutSettings, {} if values is None else values, location)


def format_remedy(settings: LayoutSettings, description: str, changes: dict[str, Any]) -> str:
    """Return a complete source.yaml: a comment, the current `settings`, and `changes`."""
    values = settings.model_dump(exclude_unset=True)
    for key, value in changes.items():
        if isinstance(value, dict):
            value = values.get(key, {}) | value
        values[key] = values.get(key, []) + value if key == "ignore" else value
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 10_000
    yaml.dump(values, text)
    return f"# {' '.join(description.split())}\n{text.getvalue()}"


def compile_globs(patterns: list[str]) -> Callable[[str], bool]:
    """Return a predicate on paths. A pattern matches a file, or a directory and its contents.

    As in .gitignore, it matches at any depth unless it starts with a slash.
    """
    globs = [f"*/{normalize_unicode(pattern).rstrip('/')}/*" for pattern in patterns]
    expression = re.compile("|".join(map(fnmatch.translate, globs)))
    return lambda path: (
        bool(patterns)
        and any(map(expression.match, [mark_roots(path), f"//{normalize_unicode(path)}/"]))
    )


def mark_roots(path: str) -> str:
    """Add a second slash at the root of the dataset and of an archive, which /NAME matches."""
    names = normalize_unicode(path).split("/")
    return "//" + "".join(name + ("//" if ARCHIVE_SUFFIX.search(name) else "/") for name in names)


def escape_paths(paths: Iterable[str]) -> list[str]:
    """Return the patterns that match only `paths`, also if their archive is moved."""
    return [glob.escape("/" + mark_roots(path).rstrip("/").rpartition("//")[2]) for path in paths]


def format_names(names: Iterable[str]) -> str:
    names = list(names)
    listed = ", ".join(f"{name:.80}" for name in names[:MAX_LISTED_NAMES])
    return listed + ", ..." * (len(names) > MAX_LISTED_NAMES)
