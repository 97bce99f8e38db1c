"""The example study of docs/studies.md, run through DVC in an installed project."""

import re

import numpy as np
import pandas as pd
import pytest

from support.imports import ROOT
from support.projects import list_stages_run

COMPARE_COMMAND = "dvc repro studies/dvc.yaml:compare@rate"
EXTRA_CLAIMS = """
      size: {says: "<b>", checks: [{measure: parameters, of: slow, published: 1, tolerance: 0}]}
      first:
        says: x
        checks: [{measure: accuracy, of: fast, epoch: 1, above: 0.5}]
        beside: {fast: slow}
      reach: {says: x, checks: [{measure: epochs_to_reach, of: fast, level: 0.5, below: 2}]}
      never: {says: x, checks: [{measure: epochs_to_reach, of: slow, level: 1, below: 2}]}
      lead: {says: x, checks: [{measure: test_lead, of: fast, above: -1}]}
      drift: {says: x, checks: [{measure: feature_drift, of: fast, above: -9}]}
      running: {says: x, checks: [{measure: running_accuracy, of: fast, above: 0.5}]}
      overfit: {says: x, checks: [{measure: overfit, of: fast, below: 0.5}]}
      recall: {says: x, checks: [{measure: recall, label: "8", of: fast, above: 0}]}
      spread: {says: x, checks: [{measure: recall_spread, of: fast, above: -9}]}
      time: {says: x, checks: [{measure: train_seconds, of: fast, below: 9999}]}
      svm: {says: x, checks: [{measure: accuracy, of: "fast:svm", minus: "fast:linear", above: 0}]}
      other: {says: x, only_on: mnist, checks: [{measure: loss, of: fast, below: 0}]}
"""


@pytest.mark.xdist_group("installed")
def test_documented_study_runs(installed):
    project = installed
    add_study(project)
    (project.root / "metrics/claims.json").write_text('{"other.kept": {}, "rate.dropped": {}}')
    project.run(COMPARE_COMMAND)

    claims = project.read_json("metrics/claims.json")
    assert claims.pop("other.kept") == {}
    assert_claims_match_training(project, claims)
    assert_reports_match_claims(project, claims)
    assert "The change helps" in project.run("cnnlab compare rate/slow rate/fast")
    parent_runs, _ = project.list_runs("rate")
    assert sorted(run.info.run_name for run in parent_runs) == ["rate/fast", "rate/slow"]

    project.edit_file("studies/rate.yaml", "    claims:", "    scaled_down: true\n    claims:")
    output = project.run(COMPARE_COMMAND)
    assert list_stages_run(output) == ["studies/dvc.yaml:code", "studies/dvc.yaml:compare@rate"]
    assert project.read_json("metrics/claims.json")["rate.helps"]["verdict"] == "scaled down"


def add_study(project):
    documentation = (ROOT / "docs/studies.md").read_text(encoding="utf-8")
    study = re.search(r"```yaml\n(.+?)```", documentation, re.DOTALL)[1]
    study = study.replace("    claims:\n", "    field: [rate/fast]\n    claims:" + EXTRA_CLAIMS)
    study = study.replace("    against:", "    forest: Rates\n    against:")
    study = study.replace("size: 32", "size: 16").replace("0.003}", "0.01}")
    (project.root / "studies/rate.yaml").write_text(study)
    project.edit_file("studies/dvc.yaml", "vars:\n", "vars:\n  - rate.yaml\n")


def assert_claims_match_training(project, claims):
    failing_keys = {key for key, claim in claims.items() if claim["verdict"] != "holds"}
    assert failing_keys == {"rate.size", "rate.never"}
    measured = {key.removeprefix("rate."): claim["measured"] for key, claim in claims.items()}
    assert measured["never"] is None
    assert claims["rate.first"]["beside"][0]["measured"] < measured["first"]

    slow_accuracy = project.read_json("metrics/studies/rate/slow.json")["accuracy"]["mean"]
    fast_accuracy = project.read_json("metrics/studies/rate/fast.json")["accuracy"]["mean"]
    epoch_metrics = [
        metrics
        for seed in range(3)
        for metrics in project.read_json(
            f"artifacts/studies/train/rate/fast/seed-{seed}/history.json"
        )
    ]
    curves = pd.DataFrame(epoch_metrics).groupby("epoch").mean()
    running_accuracy = curves.running_accuracy.iloc[-1]
    recalls = pd.read_csv(project.root / "artifacts/studies/evaluate/rate/fast/classes.csv").recall
    expected = {
        "helps": fast_accuracy - slow_accuracy,
        "first": curves.test_accuracy[1],
        "lead": (curves.test_accuracy - curves.running_accuracy).min(),
        "running": running_accuracy,
        "overfit": running_accuracy - fast_accuracy,
        "recall": recalls[8],
    }
    assert {name: measured[name] for name in expected} == pytest.approx(expected, abs=2e-6)
    assert np.ptp(recalls) - 1e-6 <= measured["spread"] < 0.5


def assert_reports_match_claims(project, claims):
    report = (project.root / "metrics/reports/rate.md").read_text(encoding="utf-8")
    assert r"\<b>" in report
    assert f"| fast | slow | {100 * claims['rate.helps']['measured']:+.2f} points" in report
    error_percentages = {
        name: float(percentage)
        for name, percentage in re.findall(r"\| (linear|neighbours|svm) \| ([\d.]+)%", report)
    }
    svm_gain = (error_percentages["linear"] - error_percentages["svm"]) / 100
    assert claims["rate.svm"]["measured"] == pytest.approx(svm_gain)
    assert error_percentages["neighbours"] < 9
    assert "forest.png" in report and "| By vote |" in report
    assert (
        project.read_json("metrics/provenance/rate.json")["commit"] is None
    )  # the code is installed
    assert "not in a commit of this repository" in report
    figure_paths = re.findall(r"!\[.*\]\((.+)\)", report)
    assert figure_paths
    assert all((project.root / "metrics/reports" / path).exists() for path in figure_paths)

    page = (project.root / "artifacts/studies/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "dvc repro studies/dvc.yaml:augment@rate/slow" in page
    for private_text in "misclassified most often", "5,000 files":  # the images and the audit
        assert private_text in page and private_text not in report
