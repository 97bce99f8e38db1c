"""The score threshold for a target false accept rate.

A validation identity is one that the model was not trained on. Its highest score against the other
identities of a gallery is a sample of an impostor's score, so it accounts for the gallery's size.
The threshold is the maximum of the empirical quantile of those scores, and the prediction bound of
an exponential tail fitted to them. The bound extrapolates beyond a small sample's highest score.
"""

import math

import numpy as np

MIN_SCORE_COUNT = 6
DUPLICATE_SCORE = 0.9999  # below 1, to allow for rounding in a photo's score with itself
# Mutual nearest neighbors have the same score, and most of the tail consists of such pairs.
TIE_SIZE = 2


def compute_threshold(impostor_scores: np.ndarray, false_accept_rate: float) -> float:
    """A score above the threshold is accepted. With too few scores, only duplicates are."""
    score_count = len(impostor_scores)
    if score_count < MIN_SCORE_COUNT:
        return DUPLICATE_SCORE
    quantile_index = max(0, int(false_accept_rate * (score_count + 1)) - TIE_SIZE)
    if (impostor_scores >= DUPLICATE_SCORE).sum() > quantile_index:
        return math.inf  # the embeddings have collapsed, so no threshold rejects impostors
    # The Fisher transformation removes the upper bound of 1, which an exponential tail lacks.
    fisher_z = np.arctanh(
        np.clip(np.sort(impostor_scores)[::-1], -DUPLICATE_SCORE, DUPLICATE_SCORE)
    )
    pair_count = min(score_count // 4, max(10, math.ceil(false_accept_rate * score_count)))
    tail_size = TIE_SIZE * pair_count
    tail_fraction = (tail_size + TIE_SIZE) / (score_count + 1)
    excess_sum = (fisher_z[:tail_size] - fisher_z[tail_size]).sum()
    margin = excess_sum / TIE_SIZE * ((tail_fraction / false_accept_rate) ** (1 / pair_count) - 1)
    z_threshold = max(fisher_z[quantile_index], fisher_z[tail_size] + margin)
    return min(math.tanh(z_threshold), DUPLICATE_SCORE)
