"""List the files of a directory or an archive, within size limits. Nothing is written."""

import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from cnnlab.core.errors import UserError
from cnnlab.download.file_types import is_hidden

MAX_FILE_COUNT = 2_000_000
MAX_UNPACKED_BYTES = 50 * 10**9
MAX_FILE_BYTES = 10**9
# A large member that expands further is a decompression bomb, not an image or a table.
MAX_COMPRESSION_RATIO, LARGE_MEMBER_BYTES = 100, 10**8


class Member(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes] | None  # None unless it is a regular file


def read_member(member: Member) -> bytes:
    """A failure is an error, since skipping the file would make the dataset depend on chance."""
    remedy = "or add it to ignore in source.yaml"
    if member.read is None:
        raise UserError(f"{member.path} is a broken link, or not a file. Repair it, {remedy}.")
    if member.size > MAX_FILE_BYTES:
        raise UserError(
            f"{member.path} exceeds the limit of {MAX_FILE_BYTES / 1e9:g} GB for one file. "
            f"Remove it, {remedy}."
        )
    try:
        return member.read()
    except OSError as error:
        raise UserError(
            f"{error.filename or member.path} cannot be read: {error.strerror}. "
            f"Check its disk and permissions, {remedy}."
        ) from None


def list_directory_members(root: Path) -> Iterator[Member]:
    """Yield in name order. Symbolic links are followed, unless they form a cycle."""

    def walk_directory(directory: Path, prefix: str, ancestors: set[Path]) -> Iterator[Member]:
        ancestors = ancestors | {directory.resolve()}
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            path, name = Path(entry), prefix + entry.name
            if entry.is_file():
                yield Member(name, entry.stat().st_size, path.read_bytes)
            elif entry.is_dir() and path.resolve() not in ancestors:
                yield from walk_directory(path, f"{name}/", ancestors)
            else:
                yield Member(name, 0, None)

    for file_count, member in enumerate(walk_directory(root, "", set()), 1):
        check_limits(root, member.path, file_count)
        yield member


def list_archive_members(archive: Path) -> Iterator[Member]:
    """Read each member before advancing, since seeking backward in a compressed tar is slow."""
    # tarfile detects the compression from the content, and rejects any other format.
    list_members = list_zip_members if archive.suffix.lower() == ".zip" else list_tar_members
    with wrap_archive_errors(archive):
        for path, size, read in list_members(archive):
            name = path.replace("\\", "/").removeprefix("./")
            if name.startswith("/") or ".." in name.split("/"):
                raise UserError(
                    f"{archive} contains the path {path!r}, which points outside the archive. "
                    "Recreate it with relative paths."
                )
            yield Member(name, size, read and wrap_archive_errors(archive)(read))


def list_matching_members(archive: Path, pattern: str) -> Iterator[Member]:
    """Yield the members whose paths end with the regular expression `pattern`.

    Each path is reduced to the match, so it does not depend on the archive's top directories.
    """
    for member in list_archive_members(archive):
        if not is_hidden(member.path) and (match := re.search(f"(?:^|/)({pattern})$", member.path)):
            yield member._replace(path=match[1])


def list_zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zip_file:
        infos = [info for info in zip_file.infolist() if not info.is_dir()]
        check_limits(archive, "", len(infos), sum(info.file_size for info in infos))

        def read_info(info: zipfile.ZipInfo) -> bytes:
            with zip_file.open(info) as file:
                return file.read(info.file_size)  # the limits were checked on the declared size

        for info in sorted(infos, key=lambda info: info.filename):
            check_compression(archive, info.filename, info.file_size, info.compress_size)
            is_symlink = stat.S_ISLNK(info.external_attr >> 16)
            read = None if is_symlink else partial(read_info, info)
            yield Member(info.filename, info.file_size, read)


class StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and drops the rest."""

    @classmethod
    def fromtarfile(cls, tar_file: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar_file)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the end-of-archive marker
                raise
            raise tarfile.ReadError(str(error)) from None


def list_tar_members(archive: Path) -> Iterator[Member]:
    with tarfile.open(archive, tarinfo=StrictTarInfo) as tar_file:
        unpacked_bytes, archive_size = 0, archive.stat().st_size
        for file_count, info in enumerate(tar_file, 1):
            unpacked_bytes += info.size
            check_limits(archive, info.name, file_count, unpacked_bytes)
            check_compression(archive, info.name, info.size, archive_size)
            if not info.isdir():
                file = tar_file.extractfile(info) if info.isfile() else None
                yield Member(info.name, info.size, file.read if file else None)
        tar_file.fileobj.read(2**20)  # a decompressor verifies its checksum after the padding


def check_compression(archive: Path, name: str, size: int, compressed_size: int) -> None:
    if size > max(LARGE_MEMBER_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise UserError(
            f"{archive} contains {name}, which expands to {size / 1e6:,.0f} MB. That exceeds the "
            f"limit of {MAX_COMPRESSION_RATIO} times its compressed size. "
            "If you trust it, extract it manually and use the directory."
        )


def check_limits(source: Path, name: str, file_count: int, unpacked_bytes: int = 0) -> None:
    if name.encode(errors="replace").decode() != name:
        raise UserError(f"{source} contains {name!a}, whose name is not UTF-8. Rename it.")
    if file_count > MAX_FILE_COUNT:
        raise UserError(f"{source} exceeds the limit of {MAX_FILE_COUNT:,} files. Use a subset.")
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{source} exceeds the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB when extracted. "
            "If you trust it, extract it manually and use the directory."
        )


@contextmanager
def wrap_archive_errors(archive: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise UserError(
            f"{archive} contains names that are not UTF-8. "
            "Extract it manually and use the directory."
        ) from None
    except (
        *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError),
        RuntimeError,  # encryption, or an unsupported compression method
    ) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"{archive} cannot be extracted: {cause:.120}. "
            "Download it again, or extract it manually."
        ) from None
