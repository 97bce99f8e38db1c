"""Build Markdown, and escape the names and titles in it."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote


class Markup(str):
    """Markdown that `escape_markdown` leaves unchanged."""


def escape_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    # An underscore inside a word is not markup, so it needs no escape.
    return re.sub(r"([\\`*|<\[\]&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(value).split()))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(escape_markdown(cell) for cell in line)} |" for line in lines)


def format_image(caption: str, path: str) -> str:
    return f"![{escape_markdown(caption)}]({quote(path)})"


def join_blocks(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"
