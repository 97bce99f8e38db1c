import numpy as np
import pandas as pd
import pytest

from cnnlab.metrics.tables import compute_calibration_bins, compute_calibration_error


@pytest.mark.parametrize("overconfidence", [0, 0.2])
def test_calibration_error_is_confidence_minus_accuracy(overconfidence):
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 20_000)
    correct = rng.random(len(confidence)) < confidence - overconfidence
    predictions = pd.DataFrame({"label": True, "predicted": correct, "confidence": confidence})
    error = compute_calibration_error(compute_calibration_bins(predictions))
    assert error == pytest.approx(overconfidence, abs=0.01)
