"""A custom dataset's source.yaml: its location, its errors, and the lines that a refusal prints."""

import shutil
from pathlib import Path

import pytest

from cnnlab.download.layout_settings import compile_globs, escape_paths
from cnnlab.download.source import is_built_in
from cnnlab.use.audit import audit_path
from support.imports import ROOT
from support.layouts import iterate_samples
from support.photos import PreparedDataset

AMBIGUITY = "the class level is ambiguous"


@pytest.fixture
def nested_layout(layout):
    for index, label, _ in iterate_samples("abbey", "beach", count=10):
        layout.add_image(f"{label[0]}/{label}/{index}.png", label)
    return layout


@pytest.mark.parametrize("is_archived", [False, True])
def test_printed_lines_work_in_the_pipeline_and_the_audit(nested_layout, is_archived):
    root = nested_layout.root
    if is_archived:
        nested_layout.pack_archive()
    nested_layout.apply_remedy(rf"{AMBIGUITY}.*\nWrite .* in photos/source\.yaml:", "abbey, beach")
    assert PreparedDataset(root).dataset.inputs.classes == ["abbey", "beach"]
    for path in root, *root.glob("*.zip"):
        assert list(audit_path(path)["classes"]) == ["abbey", "beach"]


def test_archive_can_contain_its_source_file(nested_layout):
    root, nested_layout.root = nested_layout.root, Path("photos.tar.gz")
    shutil.make_archive("photos", "gztar", ".", root)
    remedy, *_ = nested_layout.list_remedies(r"Move photos\.tar\.gz into a new directory")
    (root / "source.yaml").write_text(remedy)
    shutil.make_archive("photos", "gztar", ".", root)
    assert {label for label, _ in nested_layout.read_images().values()} == {"abbey", "beach"}


def test_printed_lines_keep_the_current_settings(nested_layout):
    nested_layout.add_image("a/abbey/blurred.png")
    nested_layout.write_text("source.yaml", "title: Sites\nignore: blurred.*")
    nested_layout.apply_remedy(AMBIGUITY, "abbey, beach")
    assert nested_layout.read_images() == nested_layout.expected


def test_only_pinned_files_make_a_dataset_built_in(layout):
    layout.write_text("source.yaml", "")
    assert is_built_in(ROOT / "data/mnist") and not is_built_in(layout.root)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class_levl: 2", "Did you mean 'class_level'"),
        ("class_level: 3", "no image is in a directory of that level"),
        ("class_level: [", "not valid YAML"),
        ("pattern: (", "not a valid regular expression"),
        ("pattern: (?P<kind>.)", "must have one or more of the groups"),
        ("pattern: (?P<label>zebra)", "matches no file name"),
        ("{pattern: (?P<label>.), class_level: 2}", "only one of"),
        ("label_tables: labels.csv", "no such file names images"),
        ("columns: {group: patient}", "no table of the images has that column"),
    ],
)
def test_invalid_settings_are_refused(nested_layout, text, message):
    nested_layout.write_text("source.yaml", text)
    nested_layout.list_remedies(message)


def test_globs_match_at_any_depth_unless_they_start_with_a_slash():
    paths = ["old/a.png", "x/old/a.png", "x.zip/old/a.png", "older/a.png", "[1].csv", "1.csv"]

    def select_paths(patterns):
        return list(filter(compile_globs(patterns), paths))

    assert select_paths(["old"]) == paths[:3]
    assert select_paths(["/old/"]) == [paths[0], paths[2]]
    assert select_paths(["x.zip/old", "*.csv"]) == [paths[2], *paths[4:]]
    assert select_paths(escape_paths(["[1].csv"])) == ["[1].csv"]
    assert select_paths([]) == []
