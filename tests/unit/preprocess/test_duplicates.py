"""Edited copies are found, and distinct images stay distinct."""

import hashlib
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageDraw

from cnnlab.core.config import Preprocess
from cnnlab.download.manifest import Download, ManifestEntry
from cnnlab.preprocess import duplicates
from cnnlab.preprocess.components import find_components
from cnnlab.preprocess.matching.groups import MAX_REJECTIONS
from cnnlab.preprocess.matching.index import InvertedIndex
from cnnlab.preprocess.scan import scan_images
from support.drawings import create_drawing
from support.duplicates import (
    apply_random_edits,
    change_brightness,
    compress_image,
    create_part,
    create_scene,
    create_ticket,
    crop_sides,
    scale_image,
)
from support.photos import encode_image, write_file

EXTREME_EDITS = {
    "third_size": lambda image: scale_image(image, 1 / 3),
    "double_size": lambda image: scale_image(image, 2),
    "stretched": lambda image: image.resize((128, 128)),
    "jpeg_quality_10": lambda image: compress_image(image, 10),
    "clipped_highlights": lambda image: change_brightness(image, 1.5),
    "darker": lambda image: change_brightness(image, 0.6),
    "grayscale": lambda image: image.convert("L"),
    "grayscale_as_rgb": lambda image: image.convert("L").convert("RGB"),
    "center_crop": lambda image: crop_sides(image, 0.1, 0.1, 0.1, 0.1),
    "corner_crop": lambda image: crop_sides(image, 0.1, 0.1, 0, 0),
    "one_side_crop": lambda image: crop_sides(image, 0, 0, 0, 0.1),
    **{method.name: partial(Image.Image.transpose, method=method) for method in Image.Transpose},
}


@pytest.fixture
def find_links(tmp_path_factory):
    def scan_and_link(images, format="BMP", **options):
        directory, entries = tmp_path_factory.mktemp("images"), []
        for index, image in enumerate(images):
            write_file(directory / str(index), content := encode_image(image, format))
            entries.append(ManifestEntry(str(index), hash=hashlib.sha256(content).hexdigest()))
        (download := Download(directory)).write_manifest(entries, directory)
        config = Preprocess(**{"size": 1, **options})
        scan = scan_images(download, config, directory / "images.npy")
        links = duplicates.find_near_duplicates(scan, np.arange(len(images)))
        scan.delete_temporary_files()
        assert [path.name for path in directory.glob("*.npy")] == ["images.npy"]
        return links

    return scan_and_link


@pytest.fixture
def find_groups(find_links):
    """Return a function that gives each image's group. Groups are numbered in order."""
    return lambda images, **options: find_components(
        len(images), [find_links(images, **options)]
    ).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_exactly_the_copies_of_each_image(find_groups, seed):
    rng = np.random.default_rng(seed)
    scenes = [create_scene([seed, index]) for index in range(30)]
    lookalikes = [create_part([seed, index]) for index in range(15)]
    lookalikes += map(create_ticket, rng.choice(1000, 10, replace=False))
    lookalikes += [create_drawing(seed, index) for index in range(15)]
    originals = rng.integers(len(scenes), size=50).tolist()
    copies = [apply_random_edits(scenes[index], rng) for index in originals]
    assert find_groups(scenes + lookalikes + copies) == [*range(70), *originals]


def test_each_edit_is_found_at_its_limit(find_groups):
    scenes = [create_scene(seed) for seed in range(len(EXTREME_EDITS))]
    copies = [edit(scene) for edit, scene in zip(EXTREME_EDITS.values(), scenes, strict=True)]
    groups = find_groups(scenes + copies)[len(scenes) :]
    assert [name for index, name in enumerate(EXTREME_EDITS) if groups[index] != index] == []


def test_large_bursts_are_connected(find_groups):
    rng, scenes = np.random.default_rng(0), [create_scene(seed) for seed in range(2)]
    copies = [apply_random_edits(scene, rng) for scene in scenes for _ in range(40)]
    assert find_groups(scenes + copies) == [0, 1, *[0] * 40, *[1] * 40]


@pytest.mark.parametrize("format", ["BMP", "JPEG"])
def test_parts_that_differ_only_by_sensor_noise_are_distinct(find_groups, monkeypatch, format):
    monkeypatch.setattr(duplicates, "compare_images", spy := Mock(wraps=duplicates.compare_images))
    parts = [create_part(seed, max_shift=0) for seed in range(40)]
    assert find_groups(parts, format=format) == [*range(40)]
    assert spy.call_count <= MAX_REJECTIONS * len(parts)


@pytest.mark.parametrize("create_image", [create_part, create_ticket])
def test_copies_are_found_among_lookalikes(find_groups, create_image):
    images = [create_image(seed) for seed in range(20)]
    copies = [images[0].rotate(180), scale_image(images[1], 1.5), compress_image(images[2], 90)]
    assert find_groups(images + copies) == [*range(20), 0, 1, 2]


def test_degraded_copies_do_not_merge_lookalikes(find_groups):
    parts = [create_part(seed, max_shift=0) for seed in range(20)]
    copies = [compress_image(part, 50) for part in parts[:4]]
    assert find_groups(parts + copies)[:20] == [*range(20)]


def test_scratch_or_other_color_makes_an_image_distinct(find_groups):
    scratched, red, green = (create_scene(seed) for seed in (0, 1, 1))
    ImageDraw.Draw(scratched).line((90, 60, 100, 70), "white", 2)
    ImageDraw.Draw(red).circle((100, 75), 20, (220, 40, 40))
    ImageDraw.Draw(green).circle((100, 75), 20, (30, 138, 30))  # has the luma of the red disc
    assert find_groups([create_scene(0), scratched, red, green]) == [0, 1, 2, 3]


def test_plain_shapes_are_not_crops_of_each_other(find_groups):
    images = [Image.new("L", (96, 96), 255) for _ in range(30)]
    for index, image in enumerate(images):
        ImageDraw.Draw(image).circle((44 + index % 6 * 2, 48), 25 + index // 6 * 2, 60)
    # Mirrored positions are excluded, since those images are copies.
    images = [image for index, image in enumerate(images) if index % 6 >= 2]
    assert find_groups(images) == [*range(20)]


def test_flat_and_tiny_images_match_nothing(find_groups):
    flat_images = [Image.new("L", (40, 40), level) for level in (0, 100, 110, 255)]
    tiny_images = [create_scene(0).resize(size) for size in [(1, 1), (4, 4), (5, 5), (300, 1)]]
    assert find_groups(flat_images + tiny_images) == [*range(8)]
    assert find_groups([create_scene(0)]) == [0]


def test_links_depend_only_on_the_images(find_links, monkeypatch):
    rng, scene = np.random.default_rng(0), create_scene(0)
    # Two JPEG files are large enough to be decoded at a scale that depends on the settings.
    images = [scale_image(scene, 5), scale_image(scene, 6)]
    images += [apply_random_edits(scene, rng) for _ in range(12)]
    expected = find_links(images, "JPEG")
    assert len(expected) >= len(images) - 1
    order = rng.permutation(len(images))
    monkeypatch.setenv("CNNLAB_CORES", "1")
    for options in {"size": 500}, {"size": 32, "resize": "nearest", "fit": "crop"}:
        links = find_links([images[index] for index in order], "JPEG", **options)
        assert np.array_equal(order[links], expected)


def create_unit_vectors(vectors):
    return np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def test_index_finds_close_vectors_outside_the_query_group():
    rng, groups = np.random.default_rng(0), np.arange(20_000)
    vectors = create_unit_vectors(rng.normal(size=(len(groups), 24)))
    queries = create_unit_vectors(vectors[:500] + rng.normal(0, 0.04, (500, 24)))
    index = InvertedIndex(vectors)
    neighbors, _ = index.find_neighbors(queries, np.full(500, -1), groups, 1)
    assert (neighbors[:, 0] == groups[:500]).mean() >= 0.99
    neighbors, similarities = index.find_neighbors(queries, groups[:500], groups, 3)
    assert (neighbors != groups[:500, None]).all()
    assert np.allclose(
        similarities, np.einsum("ik,ijk->ij", queries, vectors[neighbors]), atol=1e-6
    )


def test_equal_vectors_do_not_make_the_search_quadratic():
    index = InvertedIndex(create_unit_vectors(np.ones((20_000, 4))))
    assert max(map(len, index.cells.values())) < 2000
