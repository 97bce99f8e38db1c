"""95% confidence intervals that cover the variance between seeds and between test samples.

Scores are a matrix shaped (seed, sample), or (seed, 1) for a quantity of the entire run. The
variance of their mean has one component from the seeds and one from the samples. Each is scaled by
its own t quantile before they are added (Banerjee's rule), which is conservative with few seeds.
With one seed, the first component is unknown, and the interval covers only the samples.

A cluster is a set of dependent samples: the images of a group, or the trials of an identity.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

UPPER_QUANTILE = 0.975
Z = float(ndtri(UPPER_QUANTILE))
STORED_DECIMALS = 6
# The models of different folds share training images, so their errors are correlated.
CROSS_VALIDATION_VARIANCE_FACTOR = 2


class Estimate(NamedTuple):
    """A mean and the bounds of its confidence interval."""

    mean: float
    low: float
    high: float

    def round_values(self) -> Estimate:
        """Round as metrics/ stores it. Adding zero turns -0.0 into 0.0."""
        return Estimate(*(round(float(value), STORED_DECIMALS) + 0.0 for value in self))

    def to_rounded_dict(self) -> dict[str, float]:
        return self.round_values()._asdict()

    def clip_bounds(self, minimum: float, maximum: float) -> Estimate:
        return Estimate(self.mean, max(self.low, minimum), min(self.high, maximum))


UNKNOWN_ESTIMATE = Estimate(math.nan, -math.inf, math.inf)


def compute_t_quantile(count: int) -> float:
    return float(stdtrit(count - 1, UPPER_QUANTILE))


def aggregate_clusters(scores: np.ndarray, cluster_ids: np.ndarray | None) -> np.ndarray:
    """Reduce to one column per cluster. Each row keeps its mean, and the variance of that mean
    becomes the cluster-robust variance."""
    if cluster_ids is None:
        return scores
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    means = scores.mean(1, keepdims=True)
    residual_sums = np.array([np.bincount(cluster_indices, row) for row in scores - means])
    return means + residual_sums * residual_sums.shape[1] / len(cluster_ids)


def get_max_effective_sample_size(rare_events: np.ndarray, cluster_ids: np.ndarray | None) -> int:
    """The variance is unreliable if few clusters hold a rare event, such as an error."""
    if cluster_ids is None:
        return rare_events.shape[1]
    event_cluster_count = len(set(cluster_ids[rare_events.any(0)]))
    return min(len(cluster_ids), len(set(cluster_ids)) * max(1, event_cluster_count))


def compute_variance_components(
    *arms: np.ndarray, is_cross_validated: bool = False
) -> tuple[list[float], float]:
    """Split the variance of the sum of the arms' means: one component for the seeds of each arm,
    and one for the samples that they share."""
    sample_count = arms[0].shape[1]
    sample_means = np.sum([arm.mean(0) for arm in arms], axis=0)
    sample_variance = sample_means.var(ddof=1) / sample_count if sample_count > 1 else 0.0
    for arm in arms:
        if len(arm) > 1 and sample_count > 1:  # both components include the interaction term
            residuals = arm - arm.mean(0) - arm.mean(1, keepdims=True) + arm.mean()
            degrees_of_freedom = (len(arm) - 1) * (sample_count - 1)
            sample_variance -= (residuals**2).sum() / (degrees_of_freedom * arm.size)
    seed_variances = [arm.mean(1).var(ddof=1) / len(arm) if len(arm) > 1 else 0.0 for arm in arms]
    factor = CROSS_VALIDATION_VARIANCE_FACTOR if is_cross_validated else 1
    return seed_variances, factor * max(0.0, sample_variance)


def compute_squared_margin(*arms: np.ndarray, is_cross_validated: bool) -> float:
    seed_variances, sample_variance = compute_variance_components(
        *arms, is_cross_validated=is_cross_validated
    )
    counts = [*map(len, arms), arms[0].shape[1]]
    return sum(
        compute_t_quantile(count) ** 2 * variance
        for count, variance in zip(counts, [*seed_variances, sample_variance], strict=True)
        if variance
    )


def estimate_mean(
    scores: np.ndarray, cluster_ids: np.ndarray | None = None, is_cross_validated: bool = False
) -> Estimate:
    mean = float(scores.mean())
    columns = aggregate_clusters(scores, cluster_ids)
    margin = math.sqrt(compute_squared_margin(columns, is_cross_validated=is_cross_validated))
    return Estimate(mean, mean - margin, mean + margin)


def estimate_accuracy(
    correct: np.ndarray, cluster_ids: np.ndarray | None = None, is_cross_validated: bool = False
) -> Estimate:
    """Wilson's interval at the effective sample size, which keeps its coverage near 100%."""
    accuracy = float(correct.mean())
    columns = aggregate_clusters(correct, cluster_ids)
    squared_margin = compute_squared_margin(columns, is_cross_validated=is_cross_validated)
    size = float(get_max_effective_sample_size(correct != round(accuracy), cluster_ids))
    if squared_margin > 0:
        size = min(size, Z**2 * accuracy * (1 - accuracy) / squared_margin)
    denominator = 1 + Z**2 / size
    center = (accuracy + Z**2 / (2 * size)) / denominator
    margin = Z * math.sqrt(accuracy * (1 - accuracy) / size + (Z / (2 * size)) ** 2) / denominator
    low, high = np.clip(center - margin, 0, accuracy), np.clip(center + margin, accuracy, 1)
    return Estimate(accuracy, float(low), float(high))


def estimate_loss(
    losses: np.ndarray, cluster_ids: np.ndarray | None = None, is_cross_validated: bool = False
) -> Estimate:
    """The interval is symmetric on a log scale, because a few confident errors dominate a loss."""
    mean, _, high = estimate_mean(losses, cluster_ids, is_cross_validated)
    factor = math.exp((high - mean) / mean) if mean > 0 else 1.0
    return Estimate(mean, mean / factor, mean * factor)


def estimate_difference(
    baseline: np.ndarray,
    candidate: np.ndarray,
    same_seeds: bool,
    cluster_ids: np.ndarray | None = None,
    is_cross_validated: bool = False,
) -> Estimate:
    """Estimate `candidate` minus `baseline`, paired by sample, and also by seed if `same_seeds`."""
    mean = float(candidate.mean() - baseline.mean())
    is_binary = np.isin(baseline, (0, 1)).all() and np.isin(candidate, (0, 1)).all()
    disagreements = baseline.mean(0, keepdims=True) != candidate.mean(0)
    sample_size = get_max_effective_sample_size(disagreements, cluster_ids)
    baseline = aggregate_clusters(baseline, cluster_ids)
    candidate = aggregate_clusters(candidate, cluster_ids)
    arms = [candidate - baseline] if same_seeds else [candidate, -baseline]
    squared_margin = compute_squared_margin(*arms, is_cross_validated=is_cross_validated)
    if is_binary and baseline.shape[1] > 1:
        # Agresti and Min's half a pseudo-count in each direction, for arms that rarely disagree.
        squared_margin += (Z / sample_size) ** 2
    margin = math.sqrt(squared_margin)
    return Estimate(mean, mean - margin, mean + margin)
