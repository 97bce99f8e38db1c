"""The `cnnlab gallery` commands."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from cnnlab.gallery.cli import gallery
from support.imports import ROOT
from support.inference import IDENTITY_NAMES, encode_photo, encode_query, save_untrained_model
from support.photos import write_file
from support.projects import read_directory_bytes

pytestmark = pytest.mark.usefixtures("staff_gallery")


@pytest.fixture(autouse=True)
def keep_process_configuration(monkeypatch):
    monkeypatch.setattr("cnnlab.models.device.configure_process", lambda thread_count: None)


def invoke_gallery(command, exit_code=0):
    result = CliRunner().invoke(gallery, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def test_unreadable_and_duplicate_photos_are_reported_and_skipped(working_directory):
    write_file(working_directory / "new/ann/old/1.png", encode_photo(600))
    write_file(working_directory / "new/ann/truncated.jpg", b"\xff\xd8\xff")
    write_file(working_directory / "new/bob/1.png", encode_photo(1))
    output = invoke_gallery("add new", exit_code=1).output
    assert "Stored 1 photo of ann." in output
    assert "truncated.jpg (" in output and "(already stored as 007)" in output
    output = invoke_gallery("identify new/ann/truncated.jpg --picture out.png", exit_code=1).output
    assert "Could not read 1" in output


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("add staff/007.png staff/100.png", "is an existing path"),
        ("add staff gallery", "is an existing path"),
        ("add staff model.safetensors", "is an existing path"),
        ("add ann ''", "A path is empty"),
        ("add missing --gallery new --model model.safetensors", "no file or directory missing"),
        ("add staff/007.png", "pass an identity name first"),
        ("add Unknown staff/007.png", "is reserved"),
        ("add ann missing.png", "no file or directory missing.png"),
        ("add staff --gallery staff --model model.safetensors", "is not an empty directory"),
        ("list --gallery missing", "no gallery in missing"),
        ("identify staff --picture staff/007.png", "does not exist yet"),
        ("identify staff --false-accepts 5", "at most 0.25"),
    ],
)
def test_invalid_arguments_fail_without_side_effects(working_directory, command, expected_message):
    expected_files = read_directory_bytes(working_directory)
    assert expected_message in invoke_gallery(command, exit_code=1).output
    assert read_directory_bytes(working_directory) == expected_files


def test_add_reports_a_missing_validation_split_only_for_embedding_models(working_directory):
    save_untrained_model(working_directory / "triplet.safetensors", loss="triplet")
    output = invoke_gallery("add Ann staff/007.png --gallery a --model triplet.safetensors").output
    assert "Added 0 identities" in output and "Its dataset was not found" in output
    output = invoke_gallery("add Ann staff/007.png --gallery b --model model.safetensors").output
    assert output == "Stored 1 photo of Ann.\n"


def test_calibrate_stores_validation_only_photos(working_directory):
    write_file(working_directory / "others/Ann.png", encode_photo(900))
    assert invoke_gallery("calibrate others").output == "Stored for validation: 1 photo of Ann.\n"
    assert "Ann,0,1" in invoke_gallery("list").stdout.splitlines()


def test_identify_prints_escaped_csv_and_plots_the_matches(working_directory):
    write_file(working_directory / "visitor.jpg", encode_query(0))
    result = invoke_gallery("identify visitor.jpg --picture matches.png")
    assert "for 1% false accepts" in result.stderr
    assert pd.read_csv(io.StringIO(result.stdout))["label"].tolist() == ["'=1+1"]
    with Image.open("matches.png") as plot:
        assert np.asarray(plot).std() > 10


def test_remove_deletes_identities_from_the_list():
    invoke_gallery("remove 007 Zoë")
    _, *rows = invoke_gallery("list").stdout.splitlines()
    assert len(rows) == len(IDENTITY_NAMES) - 2


def test_documented_example_identifies_a_visitor(working_directory, capsys):
    write_file(working_directory / "ann.jpg", encode_photo(800))
    write_file(working_directory / "visitor.jpg", encode_query(0))
    page = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```python\n(.+?)```", page, re.DOTALL)
    exec(example, {})
    assert "=1+1" in capsys.readouterr().out
