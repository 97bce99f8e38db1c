"""The accuracy of the ensemble of all seeds."""

from typing import get_args

import numpy as np

from cnnlab.models.ensemble import Ensemble, EnsembleMethod
from cnnlab.stats.intervals import Estimate, estimate_accuracy


def estimate_ensemble_accuracy(
    fold_ensembles: list[Ensemble], labels: np.ndarray, cluster_ids: np.ndarray | None = None
) -> dict[str, Estimate]:
    """One estimate per ensemble method, or none for a single seed.

    The seeds form a single ensemble, so the confidence interval covers only the sampling variance
    of the test set.
    """
    if fold_ensembles[0].member_count == 1:
        return {}
    estimates = {}
    for method in get_args(EnsembleMethod):
        predicted = np.concatenate(
            [ensemble.combine(method).argmax(-1).flatten().numpy() for ensemble in fold_ensembles]
        )
        correct = (predicted == labels).astype(float)
        estimates[f"ensemble_{method}"] = estimate_accuracy(
            correct[None], cluster_ids, is_cross_validated=len(fold_ensembles) > 1
        )
    return estimates
