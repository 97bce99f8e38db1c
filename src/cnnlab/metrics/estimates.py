"""Estimate any metric, or its paired difference, with a confidence interval."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from cnnlab.core.errors import UserError
from cnnlab.metrics.registry import METRICS
from cnnlab.results.predictions import Predictions
from cnnlab.stats.intervals import UNKNOWN_ESTIMATE, Estimate, estimate_difference

if TYPE_CHECKING:
    from cnnlab.results.experiment_result import ExperimentResult

type MetricSource = Predictions | ExperimentResult  # as MetricSpec.source says


def estimate_metric(name: str, source: MetricSource, **arguments: object) -> Estimate:
    spec = METRICS[name]
    compute = resolve_name(spec.compute)
    if spec.interval is None:
        return compute(source, **arguments)
    if (scores := compute(source, **arguments)) is None:
        return UNKNOWN_ESTIMATE
    cluster_ids = source.cluster_ids if scores.shape[1] > 1 else None
    estimate = resolve_name(spec.interval)(scores, cluster_ids, source.is_cross_validated)
    return estimate.clip_bounds(*spec.bounds)


def estimate_metric_difference(
    name: str, baseline: MetricSource, candidate: MetricSource, **arguments: object
) -> Estimate:
    """Estimate `candidate` minus `baseline`."""
    spec = METRICS[name]
    if spec.difference_bounds is None:
        raise ValueError(f"The metric {name} has no paired difference.")
    compute = resolve_name(spec.compute)
    candidate_scores = compute(candidate, **arguments)
    baseline_scores = compute(baseline, **arguments)
    if baseline_scores is None or candidate_scores is None:
        return UNKNOWN_ESTIMATE
    is_per_sample = candidate_scores.shape[1] > 1
    if is_per_sample and baseline.sample_ids != candidate.sample_ids:
        raise UserError(
            "They were evaluated on different images, so they cannot be paired. "
            "Give their inputs the same split fractions and split_seed."
        )
    same_seeds = baseline.seeds == candidate.seeds and len(baseline_scores) == len(candidate_scores)
    cluster_ids = candidate.cluster_ids if is_per_sample else None
    difference = estimate_difference(
        baseline_scores, candidate_scores, same_seeds, cluster_ids, candidate.is_cross_validated
    )
    return difference.clip_bounds(*spec.difference_bounds)
