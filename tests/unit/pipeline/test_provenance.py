import shutil
import sys
from pathlib import Path

import pytest

from cnnlab.compare.verdicts import CLAIMS_FILE
from cnnlab.core.files import read_json, write_json
from cnnlab.core.study import list_studies
from cnnlab.metrics.registry import METRICS
from cnnlab.pipeline.provenance import compute_results_digest, record_provenance
from cnnlab.results.provenance import get_provenance_path, read_provenance
from support.imports import ROOT

NEW_COMMIT = "a" * 40


@pytest.fixture
def recorded_bytes(working_directory, monkeypatch):
    """The lenet study's record, in a copy of the committed results."""
    shutil.copytree(ROOT / "metrics", "metrics", ignore=shutil.ignore_patterns("reports"))
    monkeypatch.setattr("cnnlab.pipeline.provenance.find_code_commit", lambda: NEW_COMMIT)
    return get_provenance_path("lenet").read_bytes()


def edit_checks(study_name, is_timing):
    claims = read_json(CLAIMS_FILE)
    claim = next(
        claim
        for key, claim in claims.items()
        if key.startswith(f"{study_name}.")
        and METRICS[claim["checks"][0]["measure"]].is_timing == is_timing
    )
    for entry in claim, claim["checks"][0]:
        entry.update(measured=12345.0, verdict="scaled down")
    write_json(CLAIMS_FILE, claims)


def test_bundled_records_describe_the_committed_results(monkeypatch):
    monkeypatch.chdir(ROOT)
    recorded_digests = {name: read_provenance(name).results_digest for name in list_studies()}
    assert recorded_digests == {name: compute_results_digest(name) for name in list_studies()}


def test_timings_and_other_studies_do_not_change_the_record(recorded_bytes):
    edit_checks("lenet", is_timing=True)
    edit_checks("batchnorm", is_timing=False)
    write_json(Path("metrics/runs/lenet/mlp.json"), {"result": "", "stage_seconds": 1.0})
    record_provenance("lenet")
    assert get_provenance_path("lenet").read_bytes() == recorded_bytes


@pytest.mark.parametrize(
    "change_results",
    [
        lambda: edit_checks("lenet", is_timing=False),
        lambda: write_json(Path("metrics/studies/lenet/mlp.json"), {}),
        lambda: write_json(Path("metrics/outcomes/lenet/added.json"), {}),
        lambda: get_provenance_path("lenet").unlink(),
    ],
    ids=["claim", "metrics", "outcome", "no record"],
)
def test_changed_results_are_recorded(recorded_bytes, change_results):
    change_results()
    record_provenance("lenet")
    assert read_json(get_provenance_path("lenet")) == {
        "version": 1,
        "commit": NEW_COMMIT,
        "python": "{}.{}".format(*sys.version_info),
        "results_digest": compute_results_digest("lenet"),
    }


def test_missing_commit_is_recorded_once_the_code_is_committed(working_directory, monkeypatch):
    for commit, expected in (None, None), ("a" * 40, "a" * 40), ("b" * 40, "a" * 40):
        monkeypatch.setattr("cnnlab.pipeline.provenance.find_code_commit", lambda c=commit: c)
        record_provenance("toy")
        assert read_provenance("toy").commit == expected
