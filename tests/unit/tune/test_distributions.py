import numpy as np
import pytest
from optuna.distributions import FloatDistribution

from cnnlab.tune.distributions import decode_param, iterate_params


@pytest.mark.parametrize(
    ("low", "high", "is_log", "expected_count"),
    [(0, 0.5, False, 501), (0.12345, 0.3, False, 178), (1e-3, 0.02, True, 1001)],
)
def test_enumeration_equals_the_rounded_samples(low, high, is_log, expected_count):
    distribution = FloatDistribution(low, high, log=is_log)
    enumerated = {decode_param(distribution, param) for param in iterate_params(distribution)}
    samples = np.linspace(low, high, 10_000).tolist()
    assert enumerated == {decode_param(distribution, sample) for sample in samples}
    assert len(enumerated) == expected_count
