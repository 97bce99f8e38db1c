"""Atomic writes, JSON and digests."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cnnlab.core.errors import DISK_FULL_ERRNOS, UserError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:  # write() does not set the filename
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"{path} is missing. Run `dvc repro` to create it.") from None
    except ValueError as error:
        raise UserError(f"{path} is corrupt ({error}). Restore it, or run `dvc repro`.") from None


def compute_digest(*values: object) -> str:
    """SHA-256 of JSON-serializable values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def compute_file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
