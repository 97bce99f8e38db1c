"""Coverage by simulation. `pytest -n0 -s tests/unit/stats` prints the coverage rates."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from cnnlab.stats.intervals import (
    Estimate,
    estimate_accuracy,
    estimate_difference,
    estimate_loss,
    estimate_mean,
)
from support.simulation import NOISE_SD, compute_min_coverage, sample_correctness, sample_margins

SIMULATION_COUNT = 1500

parametrize_scenarios = pytest.mark.parametrize(
    ("seed_count", "image_count", "accuracy", "seed_sd"),
    [
        (4, 1000, 0.95, 0.02),
        pytest.param(5, 10_000, 0.985, 0.02, marks=pytest.mark.slow),
        (3, 1000, 0.80, 0.2),
        (2, 200, 0.90, 0.05),
        (10, 200, 0.99, 0.05),
    ],
)


def measure_coverage(name, true_value, image_count, simulate_estimate):
    """Return the coverage rate, and the median width relative to that with a known variance."""
    rng = np.random.default_rng(0)
    means, lows, highs = np.transpose(
        [simulate_estimate(rng, rng.normal(size=image_count)) for _ in range(SIMULATION_COUNT)]
    )
    coverage = np.mean((lows <= true_value) & (true_value <= highs))
    relative_width = np.median(highs - lows) / (2 * 1.96 * means.std())
    print(f"\n{name}: covers {coverage:.1%}, width {relative_width:.2f}")
    return coverage, relative_width


def assert_calibrated(coverage, relative_width, seed_count):
    assert coverage >= compute_min_coverage(SIMULATION_COUNT)
    assert relative_width < 2 * stats.t.ppf(0.975, seed_count - 1) / 1.96, "too conservative"


@parametrize_scenarios
def test_accuracy_interval_has_nominal_coverage(seed_count, image_count, accuracy, seed_sd):
    def simulate_estimate(rng, difficulty):
        return estimate_accuracy(sample_correctness(rng, seed_count, difficulty, accuracy, seed_sd))

    name = f"accuracy, {seed_count} x {image_count}"
    assert_calibrated(*measure_coverage(name, accuracy, image_count, simulate_estimate), seed_count)


@pytest.mark.parametrize("same_seeds", [True, False])
@parametrize_scenarios
def test_difference_interval_has_nominal_coverage(
    seed_count, image_count, accuracy, seed_sd, same_seeds
):
    gain, correlation = 0.005, 0.98  # the recipes find slightly different images difficult

    def simulate_estimate(rng, difficulty):
        noise = np.sqrt(1 - correlation**2) * rng.normal(size=image_count)
        baseline = sample_correctness(rng, seed_count, difficulty, accuracy, seed_sd)
        candidate = sample_correctness(
            rng,
            seed_count + (not same_seeds),
            correlation * difficulty + noise,
            accuracy + gain,
            seed_sd,
        )
        return estimate_difference(baseline, candidate, same_seeds)

    name = f"difference, {seed_count} x {image_count}, same seeds {same_seeds}"
    assert_calibrated(*measure_coverage(name, gain, image_count, simulate_estimate), seed_count)


@parametrize_scenarios
def test_loss_interval_has_nominal_coverage(seed_count, image_count, accuracy, seed_sd):
    def compute_loss(margin):
        return np.logaddexp(0, -4 * margin)

    def simulate_estimate(rng, difficulty):
        margins = sample_margins(rng, seed_count, difficulty, accuracy, seed_sd)
        return estimate_loss(compute_loss(margins))

    scale = np.sqrt(1 + seed_sd**2 + NOISE_SD**2)
    true_loss = stats.norm(stats.norm.ppf(accuracy) * scale, scale).expect(compute_loss)
    name = f"loss, {seed_count} x {image_count}"
    coverage, relative_width = measure_coverage(name, true_loss, image_count, simulate_estimate)
    if image_count * (1 - accuracy) >= 20:  # the documented minimum number of errors
        assert_calibrated(coverage, relative_width, seed_count)
    assert coverage > 0.85


def test_single_seed_interval_omits_the_seed_variance():
    def simulate_estimate(rng, difficulty):
        return estimate_accuracy(sample_correctness(rng, 1, difficulty, 0.8, 0.2))

    coverage, _ = measure_coverage("accuracy, 1 x 1000", 0.8, 1000, simulate_estimate)
    assert coverage < 0.6


def test_single_seed_accuracy_has_the_wilson_interval():
    expected = stats.binomtest(93, 100).proportion_ci(method="wilson")
    estimate = estimate_accuracy(np.array([[1.0] * 93 + [0.0] * 7]))
    assert estimate[1:] == pytest.approx(expected, abs=2e-3)


def test_per_run_mean_has_the_t_interval():
    durations = np.array([3.0, 4.0, 4.5])
    expected = stats.ttest_1samp(durations, 0).confidence_interval()
    assert estimate_mean(durations[:, None])[1:] == pytest.approx(expected)


@given(
    arrays(
        float,
        st.tuples(st.just(2), st.integers(1, 4), st.integers(2, 9)),
        elements=st.sampled_from([0.0, 1.0]),
    )
)
def test_bounds_are_ordered_and_differences_are_antisymmetric(arms):
    mean, low, high = estimate_accuracy(arms[0])
    assert 0 <= low <= mean <= high <= 1 and low < high
    forward, reverse = estimate_difference(*arms, True), estimate_difference(*arms[::-1], True)
    assert forward == pytest.approx((-reverse.mean, -reverse.high, -reverse.low))


def test_rounding_keeps_infinity_and_drops_negative_zero():
    assert (
        str(tuple(Estimate(0.12345678, -1e-9, math.inf).round_values())) == "(0.123457, 0.0, inf)"
    )
