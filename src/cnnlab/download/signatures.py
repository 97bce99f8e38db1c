"""Detect a change of a dataset's files from their sizes and times, without reading them."""

import os
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest
from cnnlab.download.file_listing import list_directory_members
from cnnlab.download.file_types import is_hidden


def compute_signature(path: Path) -> str:
    """Of a file, or of the files under a directory. Symbolic links are followed."""
    try:
        names = [member.path for member in list_directory_members(path)] if path.is_dir() else [""]
        stats = {name: (path / name).stat() for name in names if is_visible_file(path, name)}
    except (UserError, OSError) as error:  # the download stage reports it, if it uses the dataset
        return compute_digest(str(error))
    return compute_digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])


def is_visible_file(directory: Path, name: str) -> bool:
    return not (name and is_hidden(name)) and (directory / name).is_file()


def describe_linked_directories(data_path: Path) -> str:
    """A line that changes with the contents of the linked directories, which DVC does not hash."""
    links = sorted(
        path
        for directory, names, _ in os.walk(data_path)
        for name in names
        if (path := Path(directory, name)).is_symlink()
    )
    signatures = [(str(link.relative_to(data_path)), compute_signature(link)) for link in links]
    return f"{compute_digest(data_path.name, signatures)}\n" if links else ""


def describe_all_linked_directories() -> str:
    return "".join(map(describe_linked_directories, sorted(Path("data").glob("[!.]*"))))
