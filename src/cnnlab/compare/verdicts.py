"""The verdicts on claims, and their record in metrics/claims.json."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from cnnlab.compare.baselines.registry import BASELINES
from cnnlab.compare.baselines.run import BaselineResults
from cnnlab.compare.claims import Check, Claim, Verdict
from cnnlab.compare.forest import Forest
from cnnlab.compare.measurement import estimate_measurement
from cnnlab.core.errors import UserError
from cnnlab.core.files import read_json, write_json
from cnnlab.core.paths import METRICS_DIRECTORY, get_state_directory
from cnnlab.core.schema import parse_schema
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.stats.intervals import UNKNOWN_ESTIMATE, Estimate

CLAIMS_FILE = METRICS_DIRECTORY / "claims.json"
VERDICTS_WORST_FIRST: list[Verdict] = ["does not hold", "inconclusive", "scaled down", "holds"]
ESTIMATE_KEYS = ("measured", "low", "high")


@dataclass(frozen=True)
class CheckResult:
    check: Check
    estimate: Estimate
    seeds: int  # the smallest seed count of its experiments
    verdict: Verdict

    def to_json_dict(self) -> dict[str, Any]:
        """JSON has no NaN or infinity, so they are stored as null."""
        values = {
            key: value if math.isfinite(value) else None
            for key, value in zip(ESTIMATE_KEYS, self.estimate.round_values(), strict=True)
        }
        published = self.check.published
        return {"published": published, **values, "seeds": self.seeds, "verdict": self.verdict}

    @classmethod
    def from_json_dict(cls, entry: dict[str, Any]) -> Self:
        check_fields = {key: value for key, value in entry.items() if key in Check.model_fields}
        values = [
            unknown if entry[key] is None else entry[key]
            for key, unknown in zip(ESTIMATE_KEYS, UNKNOWN_ESTIMATE, strict=True)
        ]
        check = parse_schema(Check, check_fields, CLAIMS_FILE)
        return cls(check, Estimate(*values), entry["seeds"], entry["verdict"])


@dataclass(frozen=True)
class ClaimResult:
    says: str
    check_results: list[CheckResult]
    variant_results: list[CheckResult]

    @property
    def all_check_results(self) -> list[CheckResult]:
        return self.check_results + self.variant_results

    @property
    def deciding_check(self) -> CheckResult:
        """The first check that has the worst verdict."""
        return min(
            self.check_results, key=lambda result: VERDICTS_WORST_FIRST.index(result.verdict)
        )

    def to_json_dict(self) -> dict[str, Any]:
        def serialize_results(check_results: list[CheckResult]) -> list[dict[str, Any]]:
            return [
                result.check.model_dump(exclude_defaults=True) | result.to_json_dict()
                for result in check_results
            ]

        return {
            "says": self.says,
            **self.deciding_check.to_json_dict(),
            "checks": serialize_results(self.check_results),
            "beside": serialize_results(self.variant_results),
        }


def evaluate_claim(
    claim: Claim, results: dict[str, ExperimentResult], baselines: BaselineResults, forest: Forest
) -> ClaimResult:
    return ClaimResult(
        claim.says,
        [evaluate_check(check, results, baselines, forest) for check in claim.checks],
        [evaluate_check(check, results, baselines, forest) for check in claim.list_variants()],
    )


def evaluate_check(
    check: Check, results: dict[str, ExperimentResult], baselines: BaselineResults, forest: Forest
) -> CheckResult:
    estimate = estimate_measurement(check, results, baselines)
    if check.is_test_accuracy:
        estimate = forest.get((check.of, check.minus or ""), estimate)
    seed_count = min(len(results[name].seeds) for name in check.experiments)
    # Neither a parameter count nor a baseline depends on the training budget.
    trained_experiments = [
        results[arm].experiment
        for arm in check.arms
        if arm in results and check.metric_spec.depends_on_training
    ]
    has_seeded_baseline = any(BASELINES[name].is_seeded for name in check.baselines)
    verdict = check.get_verdict(estimate.low, estimate.high)
    if any(experiment.scaled_down for experiment in trained_experiments):
        verdict = "scaled down"
    elif seed_count == 1 and (trained_experiments or has_seeded_baseline):
        verdict = "inconclusive"
    # Rounded as it is stored, so that a report agrees with claims.json in the last digit.
    return CheckResult(check, estimate.round_values(), seed_count, verdict)


def read_claim_results(study_name: str, project: Path = Path()) -> dict[str, ClaimResult]:
    try:
        return {
            key: ClaimResult(
                entry["says"],
                [CheckResult.from_json_dict(check) for check in entry["checks"]],
                [CheckResult.from_json_dict(check) for check in entry["beside"]],
            )
            for key, entry in _read_entries(project / CLAIMS_FILE).items()
            if _get_study_name(key) == study_name
        }
    except KeyError as missing_key:
        raise UserError(
            f"A claim in {CLAIMS_FILE} lacks {missing_key}. Restore the file, or run the study "
            f"{study_name} again."
        ) from None


def write_claim_results(study_name: str, claim_results: dict[str, ClaimResult]) -> None:
    """Replace the entries of one study, under a lock, because all studies share the file."""
    get_state_directory().mkdir(exist_ok=True)
    with FileLock(get_state_directory() / "claims.lock"):
        entries = {
            key: entry
            for key, entry in _read_entries(CLAIMS_FILE).items()
            if _get_study_name(key) != study_name
        }
        entries |= {key: result.to_json_dict() for key, result in claim_results.items()}
        write_json(CLAIMS_FILE, {key: entries[key] for key in sorted(entries, key=_get_study_name)})


def _read_entries(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def _get_study_name(claim_key: str) -> str:
    return claim_key.partition(".")[0]
