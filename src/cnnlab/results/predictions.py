"""The per-sample outputs of each seed: the input of metrics and comparisons."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions:
    """A sample is an image or a one-shot trial. A field is None if its source does not store it;
    a version 1 outcome stores only the seeds, the correctness and the cluster ids."""

    seeds: list[int]  # ascending

    # Shaped (sample,).
    sample_ids: list[str] | None = None  # the path of the image, or of a trial's query
    labels: np.ndarray | None = None
    cluster_ids: np.ndarray | None = None  # None if the samples are independent
    is_cross_validated: bool = False

    # The outputs. Their first two axes are (seed, sample).
    correct: np.ndarray  # from 0 to 1; a verification trial is the mean of two pairs
    losses: np.ndarray | None = None
