"""Synthetic outcomes."""

import numpy as np

from cnnlab.results.outcome import Outcome


def create_outcome(error_counts, settings=None, test_digest="a", **fields):
    """One seed per error count. Each misclassifies the first samples of 1,000."""
    correct = np.array([np.arange(1000) >= count for count in error_counts])
    return Outcome.from_correctness(
        list(range(len(error_counts))),
        correct,
        settings={"data.name": "toy"} | (settings or {}),
        result=f"{error_counts}{settings}",
        test_digest=test_digest,
        **fields,
    )
