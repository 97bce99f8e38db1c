"""`Changed` names every cause in which two outcomes differ, and no other."""

from pathlib import Path
from random import Random

import pytest

from cnnlab.compare.difference import Comparison
from cnnlab.core.files import read_json
from cnnlab.preprocess.inventory import Inventory, describe_data_change
from cnnlab.train.causes import Causes
from support.edits import EditedDataset
from support.outcomes import create_outcome
from support.photos import PreparedDataset, write_class_directories

ROOT = Path("images")
MODEL = {"train.model": "models/a.py"}


def read_inventory(**options):
    directory = PreparedDataset(ROOT, **options).dataset.directory
    return Inventory.model_validate(read_json(directory / "inventory.json"))


def create_recorded_outcome(error_counts, changed=()):
    def get_value(name):
        return "2" if name in changed else "1"

    causes = Causes(
        dataset="",
        model_files={"models/a.py": get_value("models/a.py")},
        code={"train": get_value("code")},
        versions={"torch": get_value("torch")},
    )
    settings = MODEL | {"train.lr": float(get_value("train.lr"))}
    data = Inventory(digest=get_value("data"))
    return create_outcome(error_counts, settings, causes=causes, data=data)


def test_any_set_of_causes_is_named_and_shares_the_verdict():
    rng, baseline = Random(0), create_recorded_outcome([50, 51, 52])
    for _ in range(60):
        changed = set(
            rng.sample(["train.lr", "data", "models/a.py", "code", "torch"], rng.randrange(4))
        )
        comparison = Comparison(baseline, create_recorded_outcome([20, 21, 22], changed))
        assert {change.partition(":")[0] for change in comparison.changes} == changed
        if changed <= {"code", "torch"}:
            cause = "software" if changed else "machine"
            assert comparison.conclusion.endswith(f"so the {cause} differs.")
        else:
            expected = "The change helps." if len(changed) == 1 else "The changes help together."
            assert comparison.conclusion.startswith(expected)


def test_version_1_baseline_does_not_credit_one_setting():
    baseline = create_outcome([50, 51, 52], MODEL, version=1)
    comparison = Comparison(baseline, create_recorded_outcome([20, 21, 22]))
    assert "1.0.0" in comparison.changes[-1] and "together" in comparison.conclusion


def test_data_change_counts_the_edits(working_directory):
    write_class_directories(ROOT, {"train/a": 20, "train/b": 20, "test/a": 5, "test/b": 5})
    before = read_inventory()
    write_class_directories(ROOT, {"train/a": 12}, first_seed=100)
    for name in "0.png", "1.png", "2.png":
        (ROOT / "train/a" / name).rename(ROOT / "train/b" / name)
    (ROOT / "test/a/40.png").unlink()
    expected = "12 training images added, 3 relabelled, 1 test image removed"
    assert describe_data_change(before, read_inventory(), same_split_settings=True) == expected


@pytest.mark.parametrize(
    ("edit", "expected"),
    [("rename_image", None), ("tag_image", None), ("resave_image", "1 image modified")],
)
def test_only_pixels_and_labels_are_data(working_directory, edit, expected):
    dataset = EditedDataset(ROOT, 18)
    before = read_inventory(folds=2)
    getattr(dataset, edit)(0)
    assert describe_data_change(before, read_inventory(folds=2), True) == expected


def test_other_split_settings_do_not_change_the_data(working_directory):
    EditedDataset(ROOT, 30)
    before, after = read_inventory(), read_inventory(split_seed=1, keep={"a": 0.5})
    assert before != after and describe_data_change(before, after, False) is None
