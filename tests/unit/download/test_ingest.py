"""Directories and archives: every file is accounted for, and invalid archives are rejected."""

import errno
import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from cnnlab.core.errors import UserError
from cnnlab.download import file_listing
from cnnlab.download.ingest import ingest_images
from cnnlab.download.manifest import Download
from support.photos import (
    PreparedDataset,
    create_photo,
    encode_image,
    write_class_directories,
    write_file,
)
from support.projects import read_directory_bytes

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture(scope="module")
def members():
    return {f"{'ab'[seed % 2]}/{seed}.png": encode_image(create_photo(seed)) for seed in range(20)}


def write_archive(name, members):
    """In a tar, a member whose content is a string is a symbolic link to that path."""
    path = Path(name)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for member_path, content in members.items():
                archive.writestr(member_path, content)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for member_path, content in members.items():
            info = tarfile.TarInfo(member_path)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def test_every_file_gets_a_status_and_none_is_modified():
    root = write_class_directories(Path("photos"), {"кошки": 40, "犬": 40})
    non_images = [".DS_Store", "犬/._1.png", "犬/Thumbs.db", "Icon\r", "labels.txt", "prices.csv"]
    for name in non_images:
        write_file(root / name, b"text")
    hidden = [".ipynb_checkpoints/a.png", "__MACOSX/犬/a.png", "犬/.ipynb_checkpoints/a.png"]
    for seed, name in enumerate(hidden, 100):
        write_file(root / name, create_photo(seed))
    formats = {"A.JPG": "JPEG", "bitmap.jpg": "BMP", "phone.jpg": "HEIF", "no_suffix": "WEBP"}
    for seed, (name, format) in enumerate(formats.items(), 200):
        write_file(root / "犬" / name, encode_image(create_photo(seed), format))
    rejected = {
        "犬/truncated.jpg": (encode_image(create_photo(300), "JPEG")[:900], "truncated"),
        "犬/empty.png": (b"", "empty"),
        "犬/raw.NEF": (b"raw", "not read"),
        "birds.zip": (b"zip", "unpack it"),
        "cover.png": (create_photo(301), "no class directory"),
    }
    for name, (content, _) in rejected.items():
        write_file(root / name, content)
    original_bytes = read_directory_bytes(root)
    (root / "犬/dangling.png").symlink_to("missing")
    (root / "犬/cycle").symlink_to("..")

    prepared = PreparedDataset(root)
    files = prepared.files
    assert prepared.dataset.inputs.classes == ["кошки", "犬"]
    assert set(files.index) == {*map(str, original_bytes), "犬/dangling.png", "犬/cycle"}
    assert set(files.index[files.status == "litter"]) == {*non_images, *hidden}
    assert prepared.findings["counts"] == {"files": 100, "used": 84, "litter": 9, "rejected": 7}
    assert all(reason in files.reason[name] for name, (_, reason) in rejected.items())
    (root / "犬/cycle").unlink()
    assert read_directory_bytes(root) == original_bytes


def test_archives_and_symlinks_give_the_same_dataset_as_the_directory():
    directory = write_class_directories(Path("external/photos"), {"a": 6, "b": 6})
    Path("symlink").symlink_to(directory)
    digest = PreparedDataset(directory).dataset.metadata.digest
    assert PreparedDataset("symlink").dataset.metadata.digest == digest

    entries = ingest_images(directory, Path("output"))
    expected = [(entry.label, (directory / entry.path).read_bytes()) for entry in entries]
    for format in "zip", "tar", "gztar", "xztar":
        archive = Path(shutil.make_archive(f"{format}/photos", format, "external", "photos"))
        for source in archive, archive.parent:
            entries, download = ingest_images(source, Path("output")), Download(Path("output"))
            samples = [
                (entry.label, download.read_unpacked(entry.offset, entry.size)) for entry in entries
            ]
            assert samples == expected, source
    assert PreparedDataset(archive).dataset.metadata.digest == digest


@pytest.mark.parametrize("name", ["photos.zip", "photos.tgz"])
def test_invalid_archive_is_rejected(working_directory, members, name, monkeypatch):
    for path in "../outside.png", f"{working_directory}/outside.png":
        archive = write_archive(name, members | {path: encode_image(create_photo(99))})
        with pytest.raises(UserError, match="points outside"):
            ingest_images(archive, Path("output"))
    assert not list(working_directory.rglob("outside.png"))
    assert not (working_directory.parent / "outside.png").exists()

    content = write_archive(name, members).read_bytes()
    with pytest.raises(UserError, match=f"{name} cannot be extracted"):
        ingest_images(write_file(Path(name), content[: len(content) // 2]), Path("output"))

    monkeypatch.setattr(file_listing, "MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(UserError, match="exceeds the limit"):
        ingest_images(write_archive(name, members | {"a/zeros.png": bytes(10**6)}), Path("output"))


def test_symlink_in_an_archive_is_not_followed(working_directory, members):
    target = write_file(working_directory / "target.png", create_photo(99))
    archive = write_archive("photos.tgz", members | {"a/symlink.png": str(target)})
    assert PreparedDataset(archive).files.status["a/symlink.png"] == "rejected"


def test_tar_with_a_damaged_header_or_checksum_is_rejected(members):
    archive = write_archive("photos.tgz", members)
    content = archive.read_bytes()
    with tarfile.open(archive) as tar_file:
        offset = tar_file.getmembers()[10].offset
    plain = gzip.decompress(content)
    damaged = {
        "truncated.tar": plain[:offset],
        "overwritten.tar": plain[:offset] + b"x" * 512 + plain[offset + 512 :],
        "checksum.tgz": content[:-8] + bytes(4) + content[-4:],
    }
    for name, content in damaged.items():
        with pytest.raises(UserError, match=f"{name} cannot be extracted"):
            ingest_images(write_file(Path(name), content), Path("output"))


@pytest.mark.parametrize("name", ["photos.zip", "photos.tgz"])
def test_oversized_member_is_an_error_that_names_the_limit(name, monkeypatch):
    archive = write_archive(name, {"a/zeros.png": bytes(10**6)})
    monkeypatch.setattr(file_listing, "MAX_FILE_BYTES", 10**5)
    with pytest.raises(UserError, match=r"zeros\.png exceeds the limit of .* for one file"):
        ingest_images(archive, Path("output"))
    monkeypatch.setattr(file_listing, "LARGE_MEMBER_BYTES", 10**5)
    with pytest.raises(UserError, match=r"zeros\.png.* limit of 100 times its compressed size"):
        ingest_images(archive, Path("output"))


@pytest.mark.parametrize("name", ["a/0.png", "labels.csv"])
@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.EIO, "Input/output error"), "cannot be read: Input/output error"),
        (MemoryError(), "not enough memory"),
    ],
)
def test_failed_read_stops_the_run(monkeypatch, name, error, message):
    root, read_bytes = write_class_directories(Path("photos"), {"a": 2, "b": 2}), Path.read_bytes
    write_file(root / "labels.csv", b"path,label\n0.png,a\n2.png,b\n")

    def read_or_fail(path):
        if path == root / name:
            raise error
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_or_fail)
    with pytest.raises(UserError, match=message):
        ingest_images(root, Path("output"))
