import io
from pathlib import Path

import pandas as pd
import pytest

from cnnlab.core.errors import UserError
from cnnlab.download.ingest import ingest_images
from support.photos import PreparedDataset, create_photo, write_class_directories, write_file

pytestmark = pytest.mark.usefixtures("working_directory")

ROOT = Path("photos")
ROWS = [
    (f"img/{index}.png", ["007", "NA", "=1+1"][index % 3], "test" * (index < 6), f"g{index // 2}")
    for index in range(24)
]


def format_table(rows=ROWS, header=("path", "label", "split", "group"), delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in [header, *rows])


def format_with_paths(transform):
    return format_table([(transform(path), *cells) for path, *cells in ROWS])


def create_workbook():
    """The table is on the second sheet, is offset, and has a merged cell."""
    content = io.BytesIO()
    with pd.ExcelWriter(content, "openpyxl") as writer:
        pd.DataFrame([["Notes"]]).to_excel(writer, sheet_name="About", index=False)
        table = pd.DataFrame(ROWS, columns=["Path", "Label", "Split", "Group"])
        table.to_excel(writer, sheet_name="Labels", index=False, startrow=2, startcol=1)
        for row in writer.sheets["Labels"].iter_rows():
            for cell in row:
                cell.data_type = "s" if cell.value else cell.data_type  # =1+1 is not a formula
        writer.sheets["Labels"].merge_cells("E10:E11")
    return content.getvalue()


TABLE_VARIANTS = {
    "semicolons.csv": format_table(delimiter=";", end="\r\n").encode("utf-8-sig"),
    "Unicode Labels.txt": format_table(delimiter="\t", end="\r\n").encode("utf-16"),
    "LABELS.CSV": format_table(header=("File Name", " CLASS", "Split ", "Group"), delimiter=", "),
    "titled.csv": "My photos,,,\n\n" + format_table(end=",\n,,,\n") + "\n\n",
    "separator.csv": "sep=;\n" + format_table(delimiter=";", end="\r"),
    "uppercase.csv": format_table(
        [(path.upper(), label, split.title(), group) for path, label, split, group in ROWS]
    ),
    "windows.csv": format_with_paths(lambda path: "C:\\Users\\me\\" + path.replace("/", "\\")),
    "names.csv": format_with_paths(lambda path: Path(path).name),
    "stems.csv": format_with_paths(lambda path: Path(path).stem),
    "tables/sibling.csv": format_with_paths(lambda path: f"../{path}"),
    "workbook.xlsx": create_workbook(),
}


@pytest.fixture
def flat_directory(working_directory):
    for seed, (path, *_) in enumerate(ROWS):
        write_file(ROOT / path, create_photo(seed, size=(16, 16)))


def write_files(contents):
    for name, content in contents.items():
        write_file(ROOT / name, content.encode() if isinstance(content, str) else content)


def ingest_entries():
    return {entry.path: entry for entry in ingest_images(ROOT, Path("output"))}


def list_test_paths():
    return sorted(path for path, entry in ingest_entries().items() if entry.split == "test")


def test_labels_remain_text_through_preprocessing(flat_directory):
    write_files({"labels.csv": format_table()})
    dataset = PreparedDataset(ROOT).dataset
    assert dataset.inputs.classes == ["007", "=1+1", "NA"]
    assert dataset.count_images("test") == 6


@pytest.mark.parametrize("name", TABLE_VARIANTS)
def test_table_variants_give_the_same_entries(flat_directory, name):
    write_files({name: TABLE_VARIANTS[name]})
    entries = [entry for entry in ingest_entries().values() if entry.status == "used"]
    assert {(entry.path, entry.label, entry.split, entry.group) for entry in entries} == set(ROWS)


def test_missing_unlabeled_and_unlisted_images_get_a_reason(flat_directory):
    write_file(Path("outside.png"), create_photo(99))
    rows = [
        ("img/missing.png", "007", "", ""),
        ("../outside.png", "007", "", ""),
        ("img/23.png", ""),
    ]
    write_files({"labels.csv": format_table([*ROWS[:-2], *rows])})
    reasons = PreparedDataset(ROOT).files.reason
    assert "row 24: no such image" in reasons["img/missing.png"]
    assert "row 25: no such image" in reasons["../outside.png"]
    assert "row 26: no label" in reasons["img/23.png"]
    assert reasons["img/22.png"] == "not in the table"


def test_tables_named_after_splits_define_the_splits(flat_directory):
    for name, rows in ("train", ROWS[6:]), ("test", ROWS[:6]), ("sample_submission", ROWS[:2]):
        write_files({f"{name}.csv": format_table([row[:2] for row in rows], ("image", "label"))})
    assert list_test_paths() == [path for path, *_ in ROWS[:6]]


TABLE = format_table()
INVALID_TABLES = {
    "columns path and label": {"labels.csv": "id,name\n"},
    "one of its columns b, d": {"labels.csv": format_table(header=("a", "b", "c", "d"))},
    "CSV UTF-8": {"list.csv": TABLE.replace("NA", "été").encode("cp1252")},
    "row 2: the split is 'tset'": {"labels.csv": TABLE.replace("test", "tset")},
    "letter case": {"labels.csv": TABLE.replace("NA", "Cat", 1).replace("NA", "cat")},
    "row 3, has more cells": {"labels.csv": TABLE.replace("NA", "red, dark")},
    "two columns": {"labels.csv": format_table(header=("path", "label", "label"))},
    "row 8, has an unmatched quote": {"labels.csv": TABLE.replace("g3", '"g3', 1)},
    "24 of 48 images are broken or missing": {"labels.csv": TABLE.replace(".png", ".jpg")},
    "No class has usable images": {"labels.csv": format_table([])},
    "lists fewer than half of the images": {"subset.csv": format_table(ROWS[:5])},
    "cannot be read": {"labels.xlsx": "not a workbook"},
    "several label tables": {"a.csv": TABLE, "b.csv": TABLE.replace("NA", "008")},
    "matches both": {"labels.csv": TABLE_VARIANTS["names.csv"], "more/0.png": create_photo(50)},
}


@pytest.mark.parametrize("message", INVALID_TABLES)
def test_invalid_table_is_rejected(flat_directory, message):
    write_files(INVALID_TABLES[message])
    with pytest.raises(UserError, match=message):
        PreparedDataset(ROOT)


def test_split_directories_apply_and_the_used_columns_are_reported():
    write_class_directories(ROOT, {"train": 12, "test": 4})
    rows = [(f"{index}.png", "ab"[index % 2], f"p{index // 2}", "x") for index in range(16)]
    write_files({"labels.csv": format_table(rows, ("file", "class", "Patient ID", "site"))})
    prepared = PreparedDataset(ROOT)
    expected = [f"test/{index}.png" for index in range(12, 16)]
    assert sorted(prepared.dataset.get_paths("test")) == expected
    assert "read the columns file, class, Patient ID; skipped site" in prepared.summary


def test_split_table_resolves_names_in_its_split_directory():
    rows = [(f"{index}.png", "ab"[index % 2]) for index in range(6)]
    for first_seed, split in (0, "train"), (50, "test"):
        for seed, (name, _) in enumerate(rows, first_seed):
            write_file(ROOT / split / name, create_photo(seed))
        write_files({f"{split}.csv": format_table(rows, ("path", "label"))})
    assert list_test_paths() == [f"test/{name}" for name, _ in rows]


def test_table_next_to_class_directories_is_never_used_or_ignored_silently():
    write_class_directories(ROOT, {"a": 10, "b": 10})
    rows = [(f"{'ab'[index // 10]}/{index}.png", "ab"[index // 12]) for index in range(20)]
    write_files({"list.csv": format_table(rows, ("path", "label"))})
    with pytest.raises(UserError, match="contradicts the class directories"):
        ingest_entries()
    write_files({"list.csv": format_table([*rows, ("x", "y", "z")], ("path", "label"))})
    with pytest.raises(UserError, match="more cells"):
        ingest_entries()
    write_files({"list.csv": format_table(rows, ("id", "kind"))})
    with pytest.raises(UserError, match="contradicts the class directories"):
        ingest_entries()
    write_files({"source.yaml": "label_tables: [list.csv]"})
    assert {(path, entry.label) for path, entry in ingest_entries().items() if entry.label} == {
        *rows
    }


def test_table_named_labels_supersedes_others_but_not_their_splits(flat_directory):
    write_files({"labels.csv": format_table([row[:2] for row in ROWS], ("path", "label"))})
    write_files({"old.csv": format_table([(path, "x", "train", "") for path, *_ in ROWS])})
    write_files({"test.csv": format_table([(row[0], "y") for row in ROWS[:6]], ("path", "label"))})
    entries = ingest_entries()
    assert [(entries[path].label, entries[path].split) for path, *_ in ROWS] == [
        row[1:3] for row in ROWS
    ]
    assert "another table has the labels" in entries["old.csv"].reason
