import pytest
from matplotlib.figure import Figure

from cnnlab.plots.evaluation import select_y_scale


@pytest.mark.parametrize(
    ("y_min", "y_max", "expected_scale"), [(0.1, 2, "log"), (0.5, 2, "linear"), (0, 2, "linear")]
)
def test_y_scale_is_logarithmic_for_a_wide_positive_range(y_min, y_max, expected_scale):
    axes = Figure().subplots(1, 2, sharey=True)
    axes[0].plot([y_min, 1])
    axes[1].plot([1, y_max])
    select_y_scale(axes)
    assert axes[1].get_yscale() == expected_scale
