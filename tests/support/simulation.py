"""Simulated classifiers with a known true accuracy.

A prediction is correct if its margin is positive: the seed's ability, minus the image's difficulty,
plus noise. All three are normally distributed.
"""

import numpy as np
from scipy.special import ndtri

NOISE_SD = 0.4


def sample_margins(rng, seed_count, difficulty, accuracy, seed_sd):
    mean_ability = ndtri(accuracy) * np.sqrt(1 + seed_sd**2 + NOISE_SD**2)
    noise = rng.normal(0, NOISE_SD, (seed_count, len(difficulty)))
    return rng.normal(mean_ability, seed_sd, (seed_count, 1)) - difficulty + noise


def sample_correctness(rng, seed_count, difficulty, accuracy, seed_sd):
    return (sample_margins(rng, seed_count, difficulty, accuracy, seed_sd) > 0).astype(float)


def compute_min_coverage(simulation_count):
    """95%, minus two standard errors of the simulation."""
    return 0.95 - 2 * np.sqrt(0.95 * 0.05 / simulation_count)
