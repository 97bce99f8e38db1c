"""Checksums of a stage's outputs, which downstream stages verify.

DVC does not verify its cache, and would restore a corrupt file without an error.
"""

import os
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_file_digest, read_json, write_json

CHECKSUMS_FILE = "seal.json"


def write_checksums(directory: Path, *extra_files: Path) -> None:
    """Call it last: the checksums file also marks the output as complete."""
    files = [
        path for path in directory.rglob("[!.]*") if path.is_file() and path.name != CHECKSUMS_FILE
    ]
    checksums = {
        Path(os.path.relpath(path, directory)).as_posix(): compute_file_digest(path)
        for path in [*files, *extra_files]
    }
    write_json(directory / CHECKSUMS_FILE, dict(sorted(checksums.items())))


def find_corrupt_files(directory: Path) -> list[Path]:
    """Missing or modified files. If there are any, the checksums file follows them."""
    checksums_path = directory / CHECKSUMS_FILE
    try:
        checksums = read_json(checksums_path)
    except UserError:
        return [checksums_path]
    corrupt_files = [
        path
        for name, expected in checksums.items()
        if not (path := directory / name).is_file() or compute_file_digest(path) != expected
    ]
    return [*corrupt_files, checksums_path] if corrupt_files else []
