import unicodedata
from collections import Counter
from pathlib import Path

import pytest

from cnnlab.core.errors import UserError
from cnnlab.download.ingest import ingest_images
from support.layouts import iterate_samples
from support.photos import write_class_directories

pytestmark = pytest.mark.usefixtures("working_directory")


def count_entries(counts):
    """Ingest directories with `counts` photos, and count the entries by (label, split)."""
    (root := write_class_directories(Path("photos"), counts)).mkdir(exist_ok=True)
    return Counter((entry.label, entry.split) for entry in ingest_images(root, Path("output")))


@pytest.mark.parametrize(
    ("train_template", "test_template"),
    [
        ("train/{}", "test/{}"),
        ("TRAINING_SET/training_set/{}", "Test_Set/test_set/{}"),
        ("archive/pets/Train/{}", "archive/pets/Testing/{}"),
        ("seg_train/images/{}", "seg_test/images/{}"),
        ("train_dataset/{}", "test_dataset/{}"),
        ("{}/train", "{}/test"),
        ("train2017/{}", "test2017/{}"),
        ("train/pets/{}", "holdout/pets/{}"),
        ("train/{}/2019/june", "test/{}"),
    ],
)
def test_split_directories_are_detected(train_template, test_template):
    labels = ["bus", "car"] if train_template.startswith("{}") else ["car", "train"]
    counts, expected = {}, {}
    for label in labels:
        counts |= {train_template.format(label): 3, test_template.format(label): 2}
        expected |= {(label, "train"): 3, (label, "test"): 2}
    assert count_entries(counts) == expected


@pytest.mark.parametrize("name", ["val", "Valid", "VALIDATION"])
def test_validation_aliases_are_detected_and_label_case_is_merged(name):
    counts = count_entries({"train/a": 2, "train/b": 2, f"{name}/a": 1, f"{name}/B": 1})
    assert counts == {
        (label, split): count
        for label in "ab"
        for split, count in [("train", 2), ("validation", 1)]
    }


def test_unicode_normalization_forms_are_one_class():
    decomposed = unicodedata.normalize("NFD", "café")
    counts = count_entries(
        {"train/café": 1, f"test/{decomposed}": 1, "train/tea": 1, "test/tea": 1}
    )
    assert {label for label, _ in counts} == {"café", "tea"}


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"": 4}, "in no class directory"),
        ({"train": 4, "test": 4}, "in no class directory"),
        ({"train_images": 4, "test_images": 4}, "in no class directory"),
        ({"images_001/images": 4, "images_002/images": 4}, "in no class directory"),
        ({"p1/a": 3, "p1/b": 3, "p2/a": 3, "p2/b": 3}, "the class level is ambiguous"),
        ({}, "contains no images"),
    ],
)
def test_invalid_layout_is_rejected(counts, message):
    with pytest.raises(UserError, match=message):
        count_entries(counts)


def test_evaluation_directory_is_validation_next_to_a_test_directory():
    counts = count_entries({f"{name}/{c}": 1 for name in ("train", "eval", "test") for c in "ab"})
    assert {split for _, split in counts} == {"train", "validation", "test"}


@pytest.mark.parametrize(
    ("labels", "subdirectories"),
    [
        (("cat", "dog"), ["2019", "2020"]),
        (("bus", "train", "unknown"), ["2019", "2020"]),
        (("cat", "dog"), ["2019-06-01", "June"]),
        (("cat", "dog"), ["{label}_patient1", "{label}_patient2"]),
        (("cat", "dog"), ["images"]),
        (("freight_train", "passenger_train"), ["."]),
        (("bus", "test_tube", "train", "tram"), ["."]),
        (("part1", "part2"), ["."]),
        (("test1", "test2"), ["."]),
    ],
)
def test_similar_directories_remain_classes(layout, labels, subdirectories):
    for index, label, _ in iterate_samples(*labels, count=2):
        name = subdirectories[index // len(labels) % len(subdirectories)].format(label=label)
        layout.add_image(Path(label, name, f"{index}.png").as_posix(), label)
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize("split", ["", "train"])
@pytest.mark.parametrize(
    "directories",
    [
        ["a/abbey", "b/beach"],
        ["animals/cat", "animals/dog", "vehicles/train"],
        ["part1/cat", "part1/dog", "part2/cat", "part2/dog"],
        ["candle/Data/bent", "candle/Data/fine", "nut/Data/bent", "nut/Data/fine"],
    ],
)
def test_ambiguous_level_is_refused_with_a_working_remedy(layout, directories, split):
    for index, directory, _ in iterate_samples(*directories, count=2):
        path = Path(split, directory, f"{index}.png")
        layout.add_image(path.as_posix(), path.parent.name, split)
    deepest, top, joined = layout.list_remedies("the class level is ambiguous")
    layout.write_text("source.yaml", deepest)
    assert layout.read_images() == layout.expected
    for remedy, indices in (top, [0]), (joined, [0, -1]):
        layout.write_text("source.yaml", remedy)
        expected = {"/".join(name.split("/")[i] for i in indices) for name in directories}
        assert {label for label, _ in layout.read_images().values()} == expected


def test_other_modality_can_be_ignored(layout):
    for index, label, _ in iterate_samples("cat", "dog"):
        layout.add_image(f"{label}/images/{index}.png", label)
        layout.add_image(f"{label}/depth/{index}.png")
    layout.apply_remedy("the class level is ambiguous", "only images")
    assert layout.read_images() == layout.expected


def test_image_directory_next_to_another_is_not_a_class(layout):
    for index, label, _ in iterate_samples("cat", "dog"):
        layout.add_image(f"images/{label}/{index}.png", label)
    layout.add_image("docs/figure.png")
    layout.apply_remedy("the class level is ambiguous", "cat, dog")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize("categories", [["bottle"], ["bottle", "tile"]])
def test_anomaly_dataset_is_refused_with_a_working_remedy(layout, categories):
    for index, category, _ in iterate_samples(*categories, count=3):
        for directory in "train/good", "test/good", "test/crack":
            layout.add_image(f"{category}/{directory}/{index}.png", Path(directory).name, "train")
        layout.add_mask(f"{category}/ground_truth/crack/{index}_mask.png")
    layout.apply_remedy("No training image .*crack.*anomaly detection", "")
    assert layout.read_images() == layout.expected


def test_unknown_split_directory_is_refused_with_a_working_remedy(layout):
    for index, label, split in iterate_samples("cat", "dog"):
        layout.add_image(
            f"{'final' if split == 'test' else split}/{label}/{index}.png", label, split
        )
    layout.apply_remedy("final has the class directories cat, dog", "test split")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize(("name", "label"), [("test_images", None), ("valid", "valid")])
def test_split_name_among_classes_is_refused_with_a_working_remedy(layout, name, label):
    for index, other, _ in iterate_samples("cat", "dog"):
        layout.add_image(f"{other}/{index}.png", other)
        layout.add_image(f"{name}/{index}.png", label)
    layout.apply_remedy(f"{name} has no class directories", "a class" if label else "no labels")
    assert layout.read_images() == layout.expected
