"""An image never changes split, whatever happens to the files or to the working tree."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnlab.core.errors import UserError
from cnnlab.core.git import run_git
from cnnlab.preprocess.audit import LEAKED_REASON
from cnnlab.preprocess.splits.history import HistoryStore
from support.drawings import write_characters
from support.edits import EditedDataset
from support.photos import PreparedDataset, create_photo, encode_image, write_file

ROOT, HISTORY = Path("images"), Path("metrics/splits/images.jsonl")

pytestmark = pytest.mark.usefixtures("working_directory")


def assert_splits_are_kept(dataset, known_splits, **options):
    splits = dataset.get_splits(PreparedDataset(dataset.root, **options).files)
    assert splits == {number: known_splits.setdefault(number, splits[number]) for number in splits}


def write_groups(get_group, image_count=60):
    rows = [f"{i}.png,{'ab'[i % 2]},{get_group(i)}" for i in range(image_count)]
    for index in range(image_count):
        write_file(ROOT / f"{index}.png", create_photo(index))
    write_file(ROOT / "labels.csv", "\n".join(["path,label,group", *rows]).encode())


def commit_history():
    run_git(Path(), "add", "metrics")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run_git(Path(), *identity, "commit", "--no-gpg-sign", "-m", "step")


@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (1, {"folds": 3}), (2, {"copies": "ignore"})]
)
def test_random_edits_move_no_image(seed, options):
    dataset, known_splits = EditedDataset(ROOT, 60, seed), {}
    for _ in range(4):
        assert_splits_are_kept(dataset, known_splits, **options)
        dataset.apply_random_edits(40)
    assert len(known_splits) > 70 and len(set(known_splits.values())) >= 3


def test_subsampled_class_keeps_its_images():
    dataset, known_splits = EditedDataset(ROOT, 45), {}
    assert_splits_are_kept(dataset, known_splits, keep={"a": 0.5})
    for number in range(0, 45, 3):
        (dataset.resave_image if number % 2 else dataset.delete_image)(number)
        dataset.add_image("a")
    assert_splits_are_kept(dataset, known_splits, keep={"a": 0.5})
    assert "" in known_splits.values()


def test_single_test_group_is_refused():
    write_groups(lambda index: index // 12)
    with pytest.raises(UserError, match="All test images are in one group"):
        PreparedDataset(ROOT)


def test_tagging_every_image_gives_the_same_dataset():
    dataset = EditedDataset(ROOT, 30)
    expected = PreparedDataset(ROOT).dataset.metadata
    history = HISTORY.read_bytes()
    for number in dataset.paths:
        dataset.tag_image(number)
    assert PreparedDataset(ROOT).dataset.metadata == expected
    assert HISTORY.read_bytes() == history


def test_similar_images_keep_their_splits_when_all_are_renumbered_and_saved_again():
    background, rng = np.asarray(create_photo(0)).astype(int), np.random.default_rng(0)
    parts = [np.kron(rng.integers(0, 20, (8, 12, 1)), np.ones((8, 8, 1))) for _ in range(40)]
    images = [Image.fromarray((background + part).clip(0, 255).astype(np.uint8)) for part in parts]

    def write_and_split(offset, format):
        shutil.rmtree(ROOT, ignore_errors=True)
        paths = [f"{'ab'[index % 2]}/{index + offset}.png" for index in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            write_file(ROOT / path, encode_image(image, format, quality=90))
        return PreparedDataset(ROOT, copies="exact").files.split[paths].tolist()

    assert write_and_split(0, "PNG") == write_and_split(2, "JPEG")


def test_image_that_is_edited_in_place_or_replaced_by_its_copy_keeps_its_split():
    dataset, known_splits = EditedDataset(ROOT, 30), {}
    assert_splits_are_kept(dataset, known_splits)
    for number in range(15):
        write_file(dataset.paths[number], dataset.open_image(number).rotate(180))
    for number in range(15, 30):
        shutil.copyfile(dataset.paths[number], dataset.paths[number].with_stem(f"copy{number}"))
    PreparedDataset(ROOT)
    for number in range(15, 30):
        dataset.paths[number].unlink()
        dataset.paths[number] = dataset.paths[number].with_stem(f"copy{number}")
    assert_splits_are_kept(dataset, known_splits)


def test_other_validation_fraction_keeps_the_test_split_after_edits():
    dataset = EditedDataset(ROOT, 45)
    PreparedDataset(ROOT)
    dataset.apply_random_edits(30)
    first, second = (PreparedDataset(ROOT, validation=v).dataset for v in (0.1, 0.3))
    assert first.metadata.test_digest == second.metadata.test_digest
    assert first.count_images("validation") < second.count_images("validation")


def test_link_between_two_splits_keeps_the_test_split_clean():
    write_groups(lambda index: index)
    before = PreparedDataset(ROOT).files.split
    test_path, train_path = (before.index[before == split][0] for split in ("test", "train"))
    write_groups(lambda i: "shared" if f"{i}.png" in (test_path, train_path) else i)
    files = PreparedDataset(ROOT).files
    assert files.reason[train_path] == LEAKED_REASON
    assert files.split.drop(train_path).equals(before.drop(train_path))
    write_groups(lambda index: index)
    assert PreparedDataset(ROOT).files.split.equals(before)


def test_regrouping_most_images_is_refused_and_another_seed_is_the_remedy():
    write_groups(lambda index: index, 200)
    PreparedDataset(ROOT)
    write_groups(lambda index: index // 10, 200)
    with pytest.raises(UserError, match=r"would be excluded.*split_seed"):
        PreparedDataset(ROOT)
    assert len(PreparedDataset(ROOT, split_seed=1).used_files) == 200


def test_relabeled_image_does_not_move_its_new_identity():
    write_characters(ROOT, range(15), 4)
    before = PreparedDataset(ROOT, split_by="identity").files.split
    source, target = (before.index[before == split][0] for split in ("test", "train"))
    (ROOT / source).rename((ROOT / target).with_stem("moved"))
    after = PreparedDataset(ROOT, split_by="identity").files.split
    assert after[before.index.drop(source)].equals(before.drop(source))
    assert (after == "").sum() == 1


@pytest.mark.slow
def test_history_survives_a_checkout_and_a_fresh_clone(working_directory, monkeypatch):
    dataset, known_splits = EditedDataset(working_directory / ROOT, 30), {}
    run_git(Path(), "init")
    for _ in range(3):
        assert_splits_are_kept(dataset, known_splits)
        commit_history()
        dataset.apply_random_edits(20)
    assert_splits_are_kept(dataset, known_splits)
    expected = HISTORY.read_text()
    run_git(Path(), "checkout", "HEAD~2", "--", HISTORY)  # which loses an uncommitted line
    HistoryStore("images").restore_file()
    assert HISTORY.read_text() == expected
    commit_history()

    run_git(Path(), "clone", ".", "clone")
    monkeypatch.chdir("clone")
    run_git(Path(), "checkout", "HEAD~3")
    assert_splits_are_kept(dataset, known_splits)
    assert run_git(Path(), "status", "--porcelain", "metrics") == ""


def test_conflict_markers_are_ignored_and_a_corrupt_line_is_an_error():
    dataset, known_splits = EditedDataset(ROOT, 30), {}
    assert_splits_are_kept(dataset, known_splits)
    HISTORY.write_text(f"<<<<<<< HEAD\n{HISTORY.read_text()}=======\n>>>>>>> other\n")
    assert_splits_are_kept(dataset, known_splits)
    HISTORY.write_text(HISTORY.read_text()[:200])
    with pytest.raises(UserError, match=r"images\.jsonl has a line that is corrupt"):
        PreparedDataset(ROOT)
