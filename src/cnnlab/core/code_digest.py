"""A digest of source code, for cache keys."""

from collections.abc import Iterable
from pathlib import Path

from cnnlab.core.files import compute_digest, compute_file_digest

SOURCE_SUFFIXES = {".py", ".yaml"}


def list_source_files(path: Path) -> list[Path]:
    """A file itself, or the source files under a directory at any depth."""
    if path.is_file():
        return [path]
    if files := sorted(file for file in path.rglob("[!.]*") if file.suffix in SOURCE_SUFFIXES):
        return files
    # Otherwise moved code would drop out of the digest, and stale results would be reused.
    raise FileNotFoundError(f"{path} does not exist, or holds no source file.")


def compute_code_digest(paths: Iterable[Path]) -> str:
    """Of the names and contents of source files. It does not depend on where they are installed."""
    return compute_digest(
        [
            (file.relative_to(path.parent).as_posix(), compute_file_digest(file))
            for path in paths
            for file in list_source_files(path)
        ]
    )
