import numpy as np
import pytest

from cnnlab.stats.intervals import estimate_difference
from cnnlab.stats.simultaneous import estimate_simultaneous_differences
from support.simulation import compute_min_coverage, sample_correctness

SIMULATION_COUNT = 400


@pytest.mark.slow
@pytest.mark.parametrize("high_variance_count", [0, 1])
def test_intervals_have_simultaneous_coverage(high_variance_count):
    """Twelve recipes have no true effect. The seeds of some vary ten times as much."""
    seed_sds = [0.03] * (13 - high_variance_count) + [0.3] * high_variance_count
    rng = np.random.default_rng(0)
    covered, covered_without_correction, width_ratios = [], [], []
    for _ in range(SIMULATION_COUNT):
        difficulty = rng.normal(size=500)
        baseline, *arms = (sample_correctness(rng, 3, difficulty, 0.9, sd) for sd in seed_sds)
        _, lows, highs = np.transpose(
            estimate_simultaneous_differences([arm - baseline for arm in arms])
        )
        _, individual_lows, individual_highs = np.transpose(
            [estimate_difference(baseline, arm, True) for arm in arms]
        )
        covered.append((lows * highs <= 0).all())
        covered_without_correction.append((individual_lows * individual_highs <= 0).all())
        width_ratios.append(np.median((highs - lows) / (individual_highs - individual_lows)))
    coverage, uncorrected_coverage = np.mean(covered), np.mean(covered_without_correction)
    print(f"\nsimultaneous: covers {coverage:.1%}, without correction {uncorrected_coverage:.1%}")
    assert coverage >= compute_min_coverage(SIMULATION_COUNT) > uncorrected_coverage
    assert high_variance_count or np.median(width_ratios) < 1.5, "too conservative"
