import hashlib
import zipfile
from pathlib import Path
from typing import get_args

import pytest

from cnnlab.core.config import Config, Data
from cnnlab.core.errors import UserError
from cnnlab.core.experiment import Experiment
from cnnlab.core.integrity import find_corrupt_files
from cnnlab.download.manifest import Download
from cnnlab.download.readers.mnist import read_packed_file, read_packed_images
from cnnlab.download.readers.registry import READERS
from cnnlab.download.run import download_dataset, run_download
from cnnlab.download.source import Source, load_source
from support.imports import ROOT
from support.photos import create_photo, encode_image, write_class_directories, write_file


def test_run_download_writes_manifest_and_checksums(working_directory):
    write_class_directories(Path("data/photos"), {"a": 2, "b": 3})
    experiment = Experiment(Config(data=Data(name="photos")), artifacts_directory=Path("custom"))
    messages = []
    run_download(experiment, messages.append)
    assert messages == ["photos: 5 images"]
    assert len(Download(Path("custom/download")).read_manifest()) == 5
    assert find_corrupt_files(Path("custom/download")) == []


def test_unknown_dataset_suggests_a_valid_name(tmp_path):
    with pytest.raises(UserError, match=r"data\.name.*Did you mean 'mnist'"):
        download_dataset(ROOT / "data/mnsit", tmp_path, tmp_path)


def test_valid_formats_are_the_registered_readers(tmp_path):
    assert get_args(Source.model_fields["format"].annotation) == tuple(READERS)
    text = (ROOT / "data/mnist/source.yaml").read_text().replace("format: idx", "format: parquet")
    write_file(tmp_path / "source.yaml", text.encode())
    with pytest.raises(UserError, match=r"format is 'parquet'.*'omniglot'"):
        load_source(tmp_path)


def test_packed_file_with_an_unknown_name_is_rejected():
    with pytest.raises(UserError, match=r"format of digits\.bin is unknown"):
        read_packed_file(Path("digits.bin"))


def test_mnist5k_has_500_images_per_digit(downloaded):
    manifest = Download(downloaded).read_manifest()
    assert list(manifest)[:5] == ["path", "label", "split", "group", "hash"]
    assert manifest["label"].value_counts().to_dict() == dict.fromkeys("0123456789", 500)


@pytest.mark.slow
def test_mnist_matches_its_checksums_and_known_labels(shared_datasets, tmp_path, monkeypatch):
    monkeypatch.setenv("CNNLAB_MIRROR", str(shared_datasets))
    download_dataset(ROOT / "data/mnist", tmp_path / "cache", tmp_path)
    splits = dict(list(Download(tmp_path).read_manifest().groupby("split")))
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 60_000, "test": 10_000}
    assert "".join(splits["test"]["label"][:5]) == "72104"
    assert next(read_packed_images(tmp_path, list(splits["test"]["path"]))).shape == (28, 28, 1)


def test_listing_digest_accepts_any_archive_with_the_same_images(tmp_path, monkeypatch):
    images = {
        f"test_set/{pet}s/{pet}.1.jpg": encode_image(create_photo(seed))
        for seed, pet in enumerate(["cat", "dog"])
    }
    listing = "".join(
        f"{hashlib.sha256(content).hexdigest()}  {Path(path).name}\n"
        for path, content in images.items()
    )
    checksums = {"pets.zip": hashlib.sha256(listing.encode()).hexdigest()}
    source = load_source(ROOT / "data/cats-dogs").model_copy(
        update={"files": checksums, "urls": []}
    )
    write_file(tmp_path / "pets/source.yaml", source.model_dump_json().encode())

    def download_from_mirror(name, prefix, members):
        mirror = tmp_path / name
        monkeypatch.setenv("CNNLAB_MIRROR", str(mirror))
        with zipfile.ZipFile(write_file(mirror / "pets/pets.zip", b""), "w") as archive:
            for path, content in members.items():
                archive.writestr(prefix + path, content)
        return download_dataset(tmp_path / "pets", mirror / "cache", mirror / "output")

    entries = download_from_mirror("kaggle", "test_set/", images)
    assert sorted(entry.label for entry in entries) == ["cats", "dogs"]
    assert {entry.split for entry in entries} == {"test"}
    extra_files = {"test_set/cats/cat.1(1).jpg": b"duplicate", "README.md": b"text"}
    assert download_from_mirror("github", "repository/test_set/", extra_files | images) == entries
    modified = images | {"test_set/cats/cat.1.jpg": encode_image(create_photo(2))}
    with pytest.raises(UserError, match="checksum mismatch"):
        download_from_mirror("modified", "", modified)
