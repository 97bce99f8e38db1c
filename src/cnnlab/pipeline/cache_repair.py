"""Stop a stage whose inputs are corrupt, and delete them so that DVC recomputes them."""

import os
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_file_digest
from cnnlab.core.integrity import CHECKSUMS_FILE, find_corrupt_files


def verify_checksums(*directories: Path) -> None:
    # DVC never replaces a corrupt directory listing, and would rerun its stage every time.
    if any(map(is_corrupt_cache_entry, Path(".dvc/cache/files/md5").glob("*/*.dir"))):
        delete_corrupt_cache_entries()
    for directory in directories:
        if not (directory / CHECKSUMS_FILE).exists():
            raise UserError(f"{directory} is missing or incomplete. Run `dvc repro` to create it.")
        if corrupt_files := find_corrupt_files(directory):
            for path in corrupt_files:
                path.unlink(missing_ok=True)
            delete_corrupt_cache_entries()
            raise UserError(
                f"{os.path.normpath(corrupt_files[0])} was corrupt. It has been deleted, with any "
                "corrupt entry in DVC's cache. Run the command again to recompute it."
            )


def is_corrupt_cache_entry(path: Path) -> bool:
    return compute_file_digest(path, "md5") != path.parent.name + path.stem


def delete_corrupt_cache_entries() -> None:
    from dvc.repo import Repo

    cache = Repo().cache.local
    for object_id in list(cache.all()):
        if is_corrupt_cache_entry(Path(cache.oid_to_path(object_id))):
            cache.delete(object_id)
