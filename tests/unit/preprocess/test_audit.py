"""Duplicates, data leakage, and the findings and errors of the report."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.core.errors import UserError
from support.photos import (
    PreparedDataset,
    create_photo,
    encode_image,
    write_class_directories,
    write_file,
)

pytestmark = pytest.mark.usefixtures("working_directory")

ROOT = Path("photos")


def reencode_image(image, scale=0.75, quality=70):
    resized = image.resize([round(length * scale) for length in image.size])
    return encode_image(resized, "JPEG", quality=quality)


def create_large_photo(seed):
    return create_photo(seed, size=(200, 150))


def write_duplicates(exact_paths, near_paths):
    """Write a pair of exact duplicates, and a pair of near duplicates."""
    for path in exact_paths:
        write_file(ROOT / path, create_large_photo(50))
    write_file(ROOT / near_paths[0], create_large_photo(51))
    write_file(ROOT / near_paths[1], reencode_image(create_large_photo(51)))


def test_duplicates_stay_in_one_generated_split():
    for seed in range(30):
        directory, photo = ROOT / "ab"[seed % 2], create_large_photo(seed)
        write_file(directory / f"{seed}.png", encode_image(photo, compress_level=0))
        write_file(directory / f"{seed}.exact.bmp", encode_image(photo, "BMP"))
        write_file(directory / f"{seed}.near.jpg", reencode_image(photo))
    prepared = PreparedDataset(ROOT)
    splits = prepared.used_files.split
    assert len(splits) == 60 and set(splits) == {"train", "validation", "test"}
    assert (splits.groupby(lambda path: path.partition(".")[0]).nunique() == 1).all()
    assert len(prepared.findings["exact_copies"]) == len(prepared.findings["near_copies"]) == 30
    assert "Near duplicates: 30 sets" in prepared.summary


def test_duplicates_of_test_images_are_excluded_from_a_predefined_training_split():
    write_class_directories(ROOT, {"train/a": 5, "train/b": 5, "test/a": 2, "test/b": 2})
    write_duplicates(["test/a/x.png", "train/a/x.png"], ["test/b/y.png", "train/b/y.jpg"])
    prepared = PreparedDataset(ROOT)
    assert prepared.files.reason["train/a/x.png"] == "a duplicate of test/a/x.png"
    assert "of the test image test/b/y.png" in prepared.files.reason["train/b/y.jpg"]
    assert prepared.dataset.count_images("test") == 6 and len(prepared.used_files) == 16
    assert len(prepared.findings["overlaps"]) == 2 and "They stay in test" in prepared.summary
    assert len(PreparedDataset(ROOT, copies="exact").used_files) == 17
    assert len(PreparedDataset(ROOT, copies="ignore").used_files) == 18


def test_exact_duplicates_with_different_labels_are_excluded():
    write_class_directories(ROOT, {"a": 10, "b": 10})
    conflicts = [["a/x.png", "b/x.png"], ["a/y.png", "b/y.jpg"]]
    write_duplicates(*conflicts)
    prepared = PreparedDataset(ROOT)
    assert prepared.findings["conflicts"] == conflicts
    assert list(prepared.files.status[conflicts[0]]) == ["rejected"] * 2
    assert prepared.used_files.split[conflicts[1]].nunique() == 1


def test_similar_bursts_form_one_duplicate_group():
    for scene in range(10):
        for frame in range(16):
            pixels = np.array(create_photo(scene)) + frame // 8
            pixels[0, frame] = 0
            content = encode_image(Image.fromarray(pixels), "BMP")
            write_file(ROOT / f"{'ab'[scene % 2]}/{scene}.{frame}.bmp", content)
    assert [len(paths) for paths in PreparedDataset(ROOT).findings["near_copies"]] == [16] * 10


@pytest.mark.slow
def test_real_photos_match_only_their_duplicates(shared_datasets):
    with zipfile.ZipFile(shared_datasets / "cats-dogs/cats-dogs-1000.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpg")]
        for index, name in enumerate(names):
            content = archive.read(name)
            path = write_file(ROOT / f"{'ab'[index % 2]}/{index}.jpg", content)
            if index < 300:
                scale, quality = [(1, 40), (0.3, 75), (1.5, 90)][index % 3]
                duplicate = reencode_image(Image.open(io.BytesIO(content)), scale, quality)
                write_file(path.with_suffix(".near.jpg"), duplicate)
    path_sets = PreparedDataset(ROOT).findings["near_copies"]
    assert len(path_sets) >= 294
    name_sets = [
        {Path(names[int(path[2:].partition(".")[0])]).name for path in paths} for paths in path_sets
    ]
    # The dataset itself contains one duplicate.
    assert [group for group in name_sets if len(group) > 1] == [{"dog.180.jpg", "dog.74.jpg"}]


@pytest.mark.slow
def test_distinct_digits_are_not_duplicates(digits):
    samples = zip(digits.get_images("train")[:], digits.get_labels("train"), strict=True)
    for index, (image, label) in enumerate(samples):
        write_file(ROOT / f"{label}/{index}.png", Image.fromarray(image[..., 0]))
    prepared = PreparedDataset(ROOT)
    assert prepared.findings["near_copies"] == [] and prepared.dataset.inputs.channels == 1


def test_flat_images_are_reported():
    write_class_directories(ROOT, {"a": 9, "b": 9})
    write_file(ROOT / "a/blank.png", Image.new("RGBA", (9, 9)))
    assert PreparedDataset(ROOT).findings["flat"] == ["a/blank.png"]


def test_class_missing_from_test_is_reported_and_shifts_no_label():
    counts = {"train/a": 12, "train/b": 3, "train/c": 3, "test/b": 2, "test/c": 2}
    prepared = PreparedDataset(write_class_directories(ROOT, counts))
    dataset = prepared.dataset
    for path, label in zip(dataset.get_paths("test"), dataset.get_labels("test"), strict=True):
        assert path.startswith(f"test/{dataset.inputs.classes[label]}/")
    assert "No test image for: a" in prepared.summary
    assert "Class imbalance: a has 11" in prepared.summary


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 10, "b": 10}, r"4 of 24 images are broken.*broken0\.jpg \(empty\).*Fix or remove"),
        ({}, "4 of 4 images are broken"),
    ],
)
def test_many_broken_files_stop_the_run(counts, message):
    write_class_directories(ROOT, counts)
    for index in range(4):
        write_file(ROOT / f"{'ab'[index % 2]}/broken{index}.jpg", b"<html>" * index)
    with pytest.raises(UserError, match=message):
        PreparedDataset(ROOT)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"a": 9}, "Only the class a"),
        ({"a": 1, "b": 1}, "Too few images"),
        ({"train/a": 4, "train/b": 4, "test/a": 2, "test/c": 2}, "No training image for: c"),
    ],
)
def test_insufficient_images_stop_the_run(counts, message):
    with pytest.raises(UserError, match=message):
        PreparedDataset(write_class_directories(ROOT, counts))
