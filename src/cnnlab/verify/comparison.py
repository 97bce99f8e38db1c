"""Compare recomputed results with committed ones."""

import math
from typing import Any, Literal, NamedTuple

from cnnlab.compare.claims import Check
from cnnlab.compare.difference import Comparison
from cnnlab.compare.verdicts import CLAIMS_FILE, CheckResult, ClaimResult, read_claim_results
from cnnlab.core.files import read_json
from cnnlab.metrics.registry import METRICS, UNBOUNDED
from cnnlab.results.outcome import Outcome
from cnnlab.stats.intervals import Estimate
from cnnlab.verify.results import ProjectResults, find_same_machine_experiments

Status = Literal["identical", "within tolerance", "different", "not compared"]


class ReportRow(NamedTuple):
    name: str
    status: Status
    detail: str


def compare_projects(committed: ProjectResults, recomputed: ProjectResults) -> list[ReportRow]:
    """Training is deterministic on a given machine, so only another machine gets a tolerance."""
    exact_names = find_same_machine_experiments(committed, recomputed)
    rows = [compare_data(committed, recomputed)]
    for name in committed.outcomes | recomputed.outcomes:
        rows += compare_experiment(name, committed, recomputed, exact=name in exact_names)
    if committed.study_name:
        rows += compare_claims(committed.study_name, committed, recomputed, exact_names)
    return rows


def compare_data(committed: ProjectResults, recomputed: ProjectResults) -> ReportRow:
    paths = ", ".join(recomputed.data_digests)
    if committed.data_digests == recomputed.data_digests:
        return ReportRow("data", "identical", paths)
    return ReportRow("data", "different", f"{paths} does not match its digest in the lock file")


def compare_experiment(
    name: str, committed: ProjectResults, recomputed: ProjectResults, exact: bool
) -> list[ReportRow]:
    if name not in committed.outcomes or name not in recomputed.outcomes:
        return [report_missing(name, is_committed=name in committed.outcomes)]
    prefix = f"{name} " if name else ""
    old_outcome, new_outcome = committed.outcomes[name], recomputed.outcomes[name]
    changes = "; ".join(Comparison(old_outcome, new_outcome).setting_changes)
    rows = [
        ReportRow(f"{prefix}recipe", "different" if changes else "identical", changes),
        compare_outcomes(f"{prefix}predictions", old_outcome, new_outcome, exact),
    ]
    old_metrics, new_metrics = committed.read_metrics(name), recomputed.read_metrics(name)
    for key in old_metrics | new_metrics:
        row = compare_metric(prefix + key, old_metrics.get(key), new_metrics.get(key), exact)
        if key == "accuracy" and row.status != "identical":
            expected = old_outcome.estimate_accuracy()
            if old_metrics.get(key) != expected.to_rounded_dict():
                detail = f"{row.detail}; the committed outcome gives {format_estimate(expected)}"
                row = ReportRow(row.name, "different", detail)
        rows.append(row)
    return rows


def compare_outcomes(name: str, committed: Outcome, recomputed: Outcome, exact: bool) -> ReportRow:
    old_design, new_design = (
        (outcome.test_digest, outcome.test_set_description, outcome.identities, outcome.seeds)
        for outcome in (committed, recomputed)
    )
    if old_design != new_design:
        return ReportRow(name, "different", "the test set or the seeds differ")
    is_changed = committed.get_correctness() != recomputed.get_correctness()
    if not is_changed.any():
        detail = f"each seed's errors on {committed.test_set_description}"
        return ReportRow(name, "identical", detail)
    detail = f"{is_changed.sum():,} of {is_changed.size:,} changed between correct and incorrect"
    return ReportRow(name, "different" if exact else "within tolerance", detail)


def compare_metric(name: str, committed: Any, recomputed: Any, exact: bool) -> ReportRow:
    if committed is None or recomputed is None:
        return report_missing(name, is_committed=committed is not None)
    if isinstance(committed, dict) and isinstance(recomputed, dict):
        return compare_estimates(name, Estimate(**committed), Estimate(**recomputed), exact)
    return ReportRow(name, "identical" if committed == recomputed else "different", str(recomputed))


def compare_estimates(
    name: str, committed: Estimate, recomputed: Estimate, exact: bool
) -> ReportRow:
    old_text, new_text = format_estimate(committed), format_estimate(recomputed)
    if old_text == new_text:
        return ReportRow(name, "identical", old_text)
    # Different rounding acts like different seeds. Both runs have that variance, hence sqrt(2).
    low, high = (
        recomputed.mean + math.sqrt(2) * (bound - recomputed.mean)
        for bound in (recomputed.low, recomputed.high)
    )
    is_inside = max(low, committed.low) <= committed.mean <= min(high, committed.high)
    is_close = is_inside or (math.isnan(committed.mean) and math.isnan(recomputed.mean))
    status: Status = "within tolerance" if is_close and not exact else "different"
    return ReportRow(name, status, f"{old_text} committed, {new_text} recomputed")


def compare_claims(
    study_name: str, committed: ProjectResults, recomputed: ProjectResults, exact_names: set[str]
) -> list[ReportRow]:
    old_claims = read_claim_results(study_name, committed.directory)
    new_claims = read_claim_results(study_name, recomputed.directory)
    rows = []
    for key in old_claims | new_claims:
        if key not in old_claims or key not in new_claims:
            rows.append(report_missing(key, is_committed=key in old_claims))
        elif get_definition(old_claims[key]) != get_definition(new_claims[key]):
            rows.append(ReportRow(key, "different", "the claim was edited after its evaluation"))
        elif old_claims[key].to_json_dict() != read_json(committed.directory / CLAIMS_FILE)[key]:
            rows.append(ReportRow(key, "different", "its summary does not match its checks"))
        else:
            old_checks = old_claims[key].all_check_results
            pairs = zip(old_checks, new_claims[key].all_check_results, strict=True)
            for number, (old, new) in enumerate(pairs, 1):
                name = f"{key} {number}" if len(old_checks) > 1 else key
                experiment_names = {f"{study_name}/{arm}" for arm in old.check.experiments}
                expected = estimate_from_outcomes(old.check, committed)
                exact = experiment_names <= exact_names
                rows.append(compare_check_results(name, old, new, expected, exact))
    return rows


def get_definition(claim: ClaimResult) -> list[object]:
    return [claim.says, *((result.check, result.seeds) for result in claim.all_check_results)]


def estimate_from_outcomes(check: Check, results: ProjectResults) -> Estimate | None:
    """None unless `check` measures a test accuracy or a difference of two."""
    outcomes = [results.outcomes.get(f"{results.study_name}/{arm}") for arm in check.arms]
    match outcomes if check.is_test_accuracy else []:
        case [Outcome() as outcome]:
            return outcome.estimate_accuracy()
        case [Outcome() as candidate, Outcome() as baseline]:
            return Comparison(baseline, candidate).difference
    return None


def compare_check_results(
    name: str,
    committed: CheckResult,
    recomputed: CheckResult,
    expected: Estimate | None,
    exact: bool,
) -> ReportRow:
    """`expected` is the estimate that the committed outcomes give, if they determine it."""
    verdicts = f"{committed.verdict} committed, {recomputed.verdict} recomputed"
    if METRICS[committed.check.measure].is_timing:
        return ReportRow(name, "not compared", f"a timing; {verdicts}")
    old, new = clip_to_metric_range(committed), clip_to_metric_range(recomputed)
    _, status, detail = compare_estimates(name, old, new, exact)
    if committed.verdict == recomputed.verdict:
        return ReportRow(name, status, f"{detail}; {recomputed.verdict}")

    is_consistent = committed.verdict == committed.check.get_verdict(old.low, old.high)
    is_reversed = {committed.verdict, recomputed.verdict} == {"holds", "does not hold"}
    # With few seeds, the width of a confidence interval varies severalfold between runs. Only the
    # outcomes distinguish that from an edited interval, so without them the shift must be small.
    matches_outcomes = expected is not None and expected.to_rounded_dict() == old.to_rounded_dict()
    max_shift = max(abs(a - b) for a, b in zip(old, new, strict=True))
    is_plausible = matches_outcomes or max_shift <= (new.high - new.low) / 4
    is_accepted = (
        status == "within tolerance" and is_consistent and is_plausible and not is_reversed
    )
    return ReportRow(name, status if is_accepted else "different", f"{detail}; {verdicts}")


def clip_to_metric_range(result: CheckResult) -> Estimate:
    """Bounds outside the range carry no information, and not every code version clips them."""
    spec = METRICS[result.check.measure]
    bounds = spec.difference_bounds if result.check.minus else spec.bounds
    return result.estimate.clip_bounds(*(bounds or UNBOUNDED))


def format_estimate(estimate: Estimate) -> str:
    return "{mean:.15g} ({low:.15g} to {high:.15g})".format(**estimate.to_rounded_dict())


def report_missing(name: str, is_committed: bool) -> ReportRow:
    detail = "committed, but not recomputed" if is_committed else "recomputed, but not committed"
    return ReportRow(name, "different", detail)
