"""Splits by image and by identity."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.core.config import Preprocess
from cnnlab.core.errors import UserError
from cnnlab.preprocess.splits.assign import assign_splits
from cnnlab.preprocess.splits.draws import Draws
from support.drawings import create_drawing, write_characters
from support.photos import PreparedDataset, write_class_directories, write_file

ROOT = Path("images")


def create_image_table(class_sizes):
    rows = [
        (str(label), "", f"{label}-{index}")
        for label, size in enumerate(class_sizes)
        for index in range(size)
    ]
    table = pd.DataFrame(rows, columns=["label", "split", "hash"])
    return table.assign(arrival=0, group="", split_group=range(len(rows)))


def assign_single_fold(images, **options):
    [splits] = assign_splits(images, Preprocess(**options), Draws({}, images["hash"]))
    return splits


def write_label_table(rows):
    lines = ["path,label,split,group", *map(",".join, rows)]
    write_file(ROOT / "labels.csv", "\n".join(lines).encode())


def split_by_identity(**options):
    return PreparedDataset(ROOT, split_by="identity", **options)


def count_images_per_identity(prepared):
    """Map each split to the set of its identities' image counts."""
    sizes = prepared.used_files.groupby(["split", "label"]).size()
    return sizes.groupby("split").agg(set).to_dict()


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=4), st.floats(0.05, 0.5), st.floats(0, 0.5)
)
def test_splits_are_stratified_and_independent_of_order(class_sizes, test, validation):
    images = create_image_table(class_sizes)
    splits = assign_single_fold(images, test=test, validation=validation)
    for label, size in enumerate(class_sizes):
        class_splits = splits[images["label"] == str(label)].tolist()
        test_count = class_splits.count("test")
        assert abs(test_count - test * size) <= 1
        assert abs(class_splits.count("validation") - validation * (size - test_count)) <= 1
        assert "train" in class_splits
    reversed_splits = assign_single_fold(images[::-1], test=test, validation=validation)
    assert reversed_splits.sort_index().equals(splits)
    without_validation = assign_single_fold(images, test=test, validation=0)
    assert (without_validation == "test").equals(splits == "test")


def test_split_seed_changes_the_splits():
    images = create_image_table([50])
    assert not assign_single_fold(images).equals(assign_single_fold(images, split_seed=1))


def test_predefined_test_split_is_kept():
    images = create_image_table([50]).assign(split=["test"] * 3 + ["train"] * 47)
    assert (assign_single_fold(images) == "test").equals(images["split"] == "test")


def test_predefined_validation_split_is_kept_and_a_test_split_is_generated(working_directory):
    write_class_directories(ROOT, {"train/a": 10, "train/b": 10, "val/a": 3, "val/b": 3})
    expected = {"train": 8, "validation": 3, "test": 2}
    assert PreparedDataset(ROOT).findings["classes"] == {"a": expected, "b": expected}


def test_groups_stay_together_in_generated_splits_folds_and_predefined_splits(working_directory):
    write_class_directories(ROOT, {"": 60})

    def write_groups(splits):
        write_label_table(
            (f"{index}.png", "ab"[index % 2], split, f"patient {index // 4}")
            for index, split in enumerate(splits)
        )

    write_groups([""] * 60)
    for folds in 1, 3:
        used = PreparedDataset(ROOT, folds=folds).used_files
        assert (used.groupby("group").split.nunique() == 1).all() and used.split.nunique() == 3

    write_groups(["test"] * 6 + ["train"] * 54)
    files = PreparedDataset(ROOT).files
    assert sorted(files.index[files.status == "rejected"]) == ["6.png", "7.png"]


def test_cross_validation_tests_each_image_once_and_scales_per_fold(working_directory):
    write_class_directories(ROOT, {"a": 20, "b": 10})
    folds = PreparedDataset(ROOT, folds=5, scaling="zscore").dataset.folds
    assert sorted(np.concatenate([fold.get_indices("test") for fold in folds])) == list(range(30))
    for fold in folds:
        assert np.bincount(fold.get_labels("test")).tolist() == [4, 2]
        assert fold.inputs.offset == pytest.approx(fold.get_images("train")[:].mean((0, 1, 2)))


@pytest.mark.parametrize(("folds", "test_fraction"), [(1, 0.2), (4, 0.25)])
def test_adding_images_keeps_assignments_and_fractions(working_directory, folds, test_fraction):
    write_class_directories(ROOT, {"a": 23, "b": 11})
    previous_splits = PreparedDataset(ROOT, folds=folds).used_files.split
    for first_seed, counts in (100, {"a": 7, "b": 30}), (200, {"a": 20, "b": 9, "c": 10}):
        prepared = PreparedDataset(write_class_directories(ROOT, counts, first_seed), folds=folds)
        assert prepared.used_files.split[previous_splits.index].equals(previous_splits)
        previous_splits = prepared.used_files.split
    test_counts = np.bincount(prepared.dataset.get_labels("test"))
    assert test_counts == pytest.approx(np.array([50, 50, 10]) * test_fraction, abs=0.5)


def test_keep_subsamples_a_training_class_without_changing_the_test_split(working_directory):
    write_class_directories(ROOT, {"a": 25, "b": 25})
    full = PreparedDataset(ROOT, validation=0).dataset
    subsampled = PreparedDataset(ROOT, validation=0, keep={"b": 0.1}).dataset
    assert np.bincount(subsampled.get_labels("train")).tolist() == [20, 2]
    assert subsampled.metadata.test_digest == full.metadata.test_digest
    with pytest.raises(UserError, match="unknown class 'c'"):
        PreparedDataset(ROOT, keep={"c": 0.1})


def test_only_filters_the_named_splits(working_directory):
    write_characters(ROOT, range(10), 4)
    counts = count_images_per_identity(split_by_identity(only={"train": r"[01]\.png"}))
    assert counts == {"train": {2}, "validation": {4}, "test": {4}}


def test_each_identity_has_one_split_that_added_images_do_not_change(working_directory):
    write_characters(ROOT, range(15), 3)
    write_file(ROOT / "singleton/0.png", create_drawing(99, 0))
    prepared = split_by_identity()
    initial = prepared.used_files
    assert prepared.files.reason["singleton/0.png"] == "the only image of its identity"
    identity_counts = initial.groupby("split").label.nunique().to_dict()
    assert identity_counts == {"train": 10, "validation": 2, "test": 3}
    assert prepared.dataset.inputs.classes == sorted(set(initial.label[initial.split == "train"]))

    write_characters(ROOT, range(40), 4)
    extended = split_by_identity().used_files
    assert extended.groupby("label").split.nunique().max() == 1
    assert extended.split[initial.index].equals(initial.split)


def test_identities_linked_by_a_duplicate_share_a_split(working_directory):
    write_characters(ROOT, range(30), 2)
    for index in range(0, 30, 2):
        write_file(ROOT / f"c{index + 1}/duplicate.png", create_drawing(index, 0).resize((96, 96)))
    splits = split_by_identity().used_files.groupby("label").split.first()
    assert all(splits[f"c{index}"] == splits[f"c{index + 1}"] for index in range(0, 30, 2))


@pytest.mark.parametrize("copies", ["near", "ignore"])
def test_predefined_splits_that_share_an_identity_are_rejected(working_directory, copies):
    write_characters(ROOT / "train", range(10), 3)
    write_file(ROOT / "test/c3/new.png", create_drawing(3, 50))
    with pytest.raises(UserError, match="share the identities c3"):
        split_by_identity(copies=copies)


@pytest.mark.parametrize(
    ("identity_count", "sample_count", "message"),
    [(5, 3, "at least six"), (12, 1, "two distinct images")],
)
def test_too_few_identities_are_rejected(working_directory, identity_count, sample_count, message):
    write_characters(ROOT, range(identity_count), sample_count)
    with pytest.raises(UserError, match=message):
        split_by_identity()


def test_held_out_identities_have_no_near_duplicates(working_directory):
    write_characters(ROOT, range(12), 2)
    for index in range(13):
        write_file(ROOT / f"c{index}/duplicate.png", create_drawing(index, 0).resize((96, 96)))
    write_file(ROOT / "c12/0.png", create_drawing(12, 0))
    prepared = split_by_identity()
    assert count_images_per_identity(prepared) == {"train": {3}, "validation": {2}, "test": {2}}
    assert prepared.files.reason["c12/0.png"] == "a near duplicate of another image of its identity"


@pytest.mark.parametrize(("group_count", "group_size"), [(5, 6), (3, 4)])
def test_large_groups_of_identities_stay_together(working_directory, group_count, group_size):
    character_ids = range(group_count * group_size)
    write_characters(ROOT, character_ids, 2)
    write_label_table(
        (f"c{character_id}/{index}.png", f"c{character_id}", "", f"g{character_id // group_size}")
        for character_id in character_ids
        for index in (0, 1)
    )
    used = split_by_identity().used_files
    assert used.split.nunique() == 3 and used.groupby("group").split.nunique().max() == 1


def test_subdirectories_that_may_be_identities_are_reported(working_directory):
    for index in range(6):
        write_characters(ROOT / f"alphabet{index}", range(2 * index, 2 * index + 2), 2)
    assert "count as one identity" in split_by_identity().summary
