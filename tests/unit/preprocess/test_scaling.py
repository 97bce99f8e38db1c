from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnlab.core.config import Scaling
from cnnlab.preprocess.scaling import fit_scaling


@pytest.mark.parametrize("scaling", get_args(Scaling))
def test_scaling_is_fitted_per_channel(scaling):
    images = np.uint8([[10, 7], [50, 7]]).reshape(2, 1, 1, 2)  # the second channel is constant
    expected = {
        "divide_255": [(0, 255), (0, 255)],
        "minmax": [(10, 40), (7, 1)],
        "zscore": [(30, 20), (7, 1)],
        "invert": [(255, -255), (255, -255)],
    }
    assert fit_scaling(images, scaling) == expected[scaling]


@given(st.lists(st.integers(0, 255), min_size=1, max_size=30))
def test_minmax_spans_zero_to_one(values):
    images = np.array(values, np.uint8).reshape(-1, 1, 1, 1)
    [(offset, divisor)] = fit_scaling(images, "minmax")
    scaled = (images - offset) / divisor
    assert (scaled.min(), scaled.max()) == (0, len(set(values)) > 1)
