"""A one-shot study with baselines, run through the stage functions."""

import contextlib
import json
from pathlib import Path

import pytest

from cnnlab.augment.run import run_augment
from cnnlab.compare.baselines.run import BaselineKey, run_baselines
from cnnlab.compare.study import run_study_compare
from cnnlab.compare.verdicts import read_claim_results
from cnnlab.core.files import write_text
from cnnlab.core.study import load_study
from cnnlab.download.run import run_download
from cnnlab.evaluate.run import run_evaluate
from cnnlab.preprocess.run import run_preprocess
from cnnlab.report.study import get_study_report_path, write_study_report
from cnnlab.results.provenance import Provenance, write_provenance
from cnnlab.train.run import run_train
from support.drawings import write_characters

CHECKS = {
    "five_shot": {"measure": "five_shot", "of": "net"},
    "verification": {"measure": "verification", "of": "net"},
    "errors": {"measure": "mistakes", "of": "net:pixels"},
    "pixels": {"measure": "accuracy", "of": "net:pixels"},
    "gain": {"measure": "sampled", "of": "net", "minus": "net:pixels"},
}
CLAIMS = {name: {"says": name, "checks": [check | {"above": 0}]} for name, check in CHECKS.items()}
PREPROCESS = {"size": 16, "split_by": "identity", "test": 0.3, "validation": 0.2}
TRAIN = {"model": "mlp", "loss": "cosine_margin", "epochs": 1, "seeds": [0, 1]}
STUDY_FILE = {
    "studies": {"toy": {"title": "Toy", "data": {"name": "toy"}, "claims": CLAIMS}},
    "inputs": {"toy/small": {"study": "toy", "preprocess": PREPROCESS}},
    "experiments": {
        "toy/net": {"study": "toy", "input": "toy/small", "augment": {}, "train": TRAIN}
    },
}


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("study")):
        write_characters(Path("data/toy"), range(30))
        write_text(Path("studies/toy.yaml"), json.dumps(STUDY_FILE))
        study = load_study("toy")
        for run_stage in run_download, run_preprocess, run_augment, run_train, run_evaluate:
            run_stage(study.experiments["toy/net"])
        yield run_study_compare(study)


def test_claims_match_the_evaluation_and_their_record(comparison):
    result = comparison.results["net"]
    estimates = {
        name: comparison.claim_results[f"toy.{name}"].deciding_check.estimate for name in CHECKS
    }
    for name in "five_shot", "verification":
        assert estimates[name]._asdict() == result.metrics[name]
    pixel_accuracy = estimates["pixels"].mean
    expected_errors = (1 - pixel_accuracy) * result.outcome.test_images
    assert estimates["errors"].mean == pytest.approx(expected_errors, abs=1e-3)
    expected_gain = result.metrics["sampled"]["mean"] - pixel_accuracy
    assert estimates["gain"].mean == pytest.approx(expected_gain, abs=2e-6)
    assert read_claim_results("toy") == comparison.claim_results


def test_baselines_are_cached_until_the_code_changes(comparison, monkeypatch):
    assert list(comparison.baselines) == [
        BaselineKey("net", "pixels"),
        BaselineKey("net", "pixels", "sampled"),
    ]

    def raise_error(*arguments):
        raise RuntimeError("the baseline ran again")

    monkeypatch.setattr("cnnlab.compare.baselines.one_shot.run_one_shot_baseline", raise_error)
    assert run_baselines(comparison.study) == comparison.baselines
    monkeypatch.setattr("cnnlab.compare.baselines.run.compute_code_digest", lambda paths: "edited")
    with pytest.raises(RuntimeError, match="ran again"):
        run_baselines(comparison.study)


def test_report_has_the_commit_and_the_one_shot_sections(comparison):
    write_provenance("toy", Provenance(commit="a" * 40, python="3.14", results_digest=""))
    write_study_report(comparison)
    report = get_study_report_path("toy").read_text(encoding="utf-8")
    assert f"commit `{'a' * 40}`, with Python 3.14" in report
    assert "-way one-shot trials." in report and "### Other trials, and pairs" in report
    assert "Verification: " in report and "| Precision |" not in report
