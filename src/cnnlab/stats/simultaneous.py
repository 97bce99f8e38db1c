"""Simultaneous 95% confidence intervals for a family of paired differences.

The Bonferroni correction divides the 5% among them. With three seeds, that alone would widen an
interval almost fivefold, so the differences pool their seed variances. Each uses the larger of the
pooled variance and its individual variance. The degrees of freedom are Satterthwaite's, which
decrease when one difference dominates the pool.
"""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from cnnlab.stats.intervals import (
    UPPER_QUANTILE,
    Estimate,
    aggregate_clusters,
    compute_t_quantile,
    compute_variance_components,
    get_max_effective_sample_size,
)


def estimate_simultaneous_differences(
    differences: list[np.ndarray],
    cluster_ids: np.ndarray | None = None,
    is_cross_validated: bool = False,
) -> list[Estimate]:
    """Each of `differences` is a difference in correctness, shaped (seed, sample)."""
    quantile = 1 - (1 - UPPER_QUANTILE) / len(differences)
    clustered = [aggregate_clusters(difference, cluster_ids) for difference in differences]
    components = [
        compute_variance_components(scores, is_cross_validated=is_cross_validated)
        for scores in clustered
    ]
    seed_variances = np.array([seed_variance for (seed_variance,), _ in components])
    denominator = (seed_variances**2 / [max(1, len(scores) - 1) for scores in clustered]).sum()
    seed_factor = stdtrit(seed_variances.sum() ** 2 / denominator, quantile) if denominator else 0.0

    estimates = []
    for difference, scores, ((seed_variance,), sample_variance) in zip(
        differences, clustered, components, strict=True
    ):
        squared_margin = seed_factor**2 * max(seed_variance, seed_variances.mean())
        if seed_variance:  # never narrower than the individual interval
            individual = compute_t_quantile(len(difference)) ** 2 * seed_variance
            squared_margin = max(squared_margin, individual)
        squared_margin += stdtrit(max(1, scores.shape[1] - 1), quantile) ** 2 * sample_variance
        sample_size = get_max_effective_sample_size(difference != 0, cluster_ids)
        squared_margin += (ndtri(quantile) / sample_size) ** 2  # as in estimate_difference
        mean, margin = float(difference.mean()), math.sqrt(squared_margin)
        estimates.append(Estimate(mean, mean - margin, mean + margin).clip_bounds(-1, 1))
    return estimates
