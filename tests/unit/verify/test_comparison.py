import shutil

import pytest

from cnnlab.core.files import read_json, write_json
from cnnlab.verify.comparison import compare_projects
from cnnlab.verify.results import ProjectResults, list_machine_changes
from support.imports import ROOT


@pytest.fixture
def compare_edited(tmp_path):
    """Compare two copies of a bundled study, after `edit_content` has changed a file of `target`.

    Returns the statuses other than identical, by row name.
    """

    def copy_results(name, study_name, processor):
        metrics = tmp_path / name / "metrics"
        for directory in "studies", "outcomes":
            source = ROOT / "metrics" / directory / study_name
            shutil.copytree(source, metrics / directory / study_name)
        shutil.copy(ROOT / "metrics/claims.json", metrics)
        results = ProjectResults(tmp_path / name, study_name)
        for path in (metrics / "outcomes" / study_name).iterdir():
            metadata = {"result": read_json(path)["result"], "machine": {"processor": processor}}
            write_json(metrics / "runs" / study_name / path.name, metadata)
        return results

    def compare_edited(file, edit_content, same_machine, target="committed", study="batchnorm"):
        committed = copy_results("committed", study, "A")
        recomputed = copy_results("recomputed", study, "A" if same_machine else "B")
        edit_content(content := read_json(path := tmp_path / target / "metrics" / file))
        write_json(path, content)
        assert bool(list_machine_changes(committed, recomputed)) != same_machine
        rows = compare_projects(committed, recomputed)
        return {row.name: row.status for row in rows if row.status != "identical"}

    return compare_edited


def update_claim(claim, **values):
    """Update its summary and its first check alike."""
    for entry in claim, claim["checks"][0]:
        entry.update(values)


def narrow_final_gain(claims):
    claim = claims["batchnorm.final-gain"]
    mean = claim["measured"]
    update_claim(claim, low=mean - 1e-5, high=mean + 1e-5, verdict="holds")


@pytest.mark.parametrize(
    ("metric", "offset", "same_machine", "expected"),
    [
        ("loss", 1e-4, True, "different"),
        ("loss", 1e-4, False, "within tolerance"),
        ("loss", 0.02, False, "different"),
        ("accuracy", 1e-4, False, "different"),  # the committed outcome gives another accuracy
    ],
)
def test_tolerance_applies_only_to_another_machine(
    compare_edited, metric, offset, same_machine, expected
):
    def shift_mean(metrics):
        metrics[metric]["mean"] += offset

    statuses = compare_edited("studies/batchnorm/plain.json", shift_mean, same_machine)
    assert statuses == {f"batchnorm/plain {metric}": expected}


def test_narrowed_committed_interval_is_detected(compare_edited):
    statuses = compare_edited("claims.json", narrow_final_gain, same_machine=False)
    assert statuses == {"batchnorm.final-gain 1": "different"}


@pytest.mark.parametrize(
    ("same_machine", "expected"), [(False, "within tolerance"), (True, "different")]
)
def test_inconclusive_verdict_may_change_on_another_machine(compare_edited, same_machine, expected):
    statuses = compare_edited("claims.json", narrow_final_gain, same_machine, target="recomputed")
    assert statuses == {"batchnorm.final-gain 1": expected}


def test_reversed_verdict_is_different(compare_edited):
    def reverse_verdict(claims):
        claim = claims["batchnorm.final"]
        update_claim(claim, low=claim["low"] - 1e-5, verdict="does not hold")

    statuses = compare_edited("claims.json", reverse_verdict, False, target="recomputed")
    assert statuses == {"batchnorm.final 1": "different"}


def test_different_errors_with_equal_accuracy_are_detected(compare_edited):
    def swap_seeds(outcome):
        outcome["mistakes"] |= {"0": outcome["mistakes"]["1"], "1": outcome["mistakes"]["0"]}

    statuses = compare_edited("outcomes/batchnorm/plain.json", swap_seeds, same_machine=True)
    assert statuses == {"batchnorm/plain predictions": "different"}


@pytest.mark.parametrize(
    "edit_claim",
    [
        lambda claim: claim.update(verdict="holds"),
        lambda claim: update_claim(claim, verdict="holds"),
        lambda claim: claim["checks"][0].update(tolerance=0.5),
        lambda claim: update_claim(claim, seeds=50),
    ],
    ids=["summary", "verdict", "tolerance", "seeds"],
)
def test_edited_claim_is_detected_on_any_machine(compare_edited, edit_claim):
    key = "batchnorm.plain-first-epoch"
    statuses = compare_edited("claims.json", lambda claims: edit_claim(claims[key]), False)
    [(name, status)] = statuses.items()
    assert name.startswith(key) and status == "different"


@pytest.mark.parametrize("target", ["committed", "recomputed"])
@pytest.mark.parametrize(("high", "expected"), [(1.0, None), (1.5, None), (0.9, "different")])
def test_bounds_are_compared_within_the_metric_range(compare_edited, target, high, expected):
    """This difference of two fractions has a confidence interval that covers [-1, 1]."""
    key = "augmentation.class-bias"

    def set_bounds(claims):
        update_claim(claims[key], low=-high, high=high)

    statuses = compare_edited("claims.json", set_bounds, True, target, study="augmentation")
    assert statuses.get(key) == expected


def test_timings_are_not_compared(compare_edited):
    def change_timings(claims):
        for claim in claims.values():
            if [check["measure"] for check in claim["checks"]] == ["train_seconds"]:
                update_claim(claim, measured=12345.0)

    statuses = compare_edited("claims.json", change_timings, True, study="lenet")
    assert set(statuses.values()) == {"not compared"}
