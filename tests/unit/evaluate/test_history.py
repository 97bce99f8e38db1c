import pandas as pd
import pytest

from cnnlab.evaluate.history import build_dvc_curve_table


@pytest.mark.parametrize(
    ("splits", "expected_split"),
    [(["running"], "running"), (["running", "test", "validation"], "validation")],
)
def test_dvc_curves_average_the_seeds_of_the_preferred_split(splits, expected_split):
    history = pd.DataFrame({"seed": [0, 0, 1, 1], "epoch": [1, 2, 1, 2]})
    for split in splits:
        history[f"{split}_accuracy"] = [0, 0.5, 0.5, 1]
        history[f"{split}_loss"] = [4, 2, 2, 0] if split == expected_split else 9
    assert build_dvc_curve_table(history).to_dict("list") == {
        "epoch": [1, 2],
        "accuracy": [0.25, 0.75],
        "loss": [3, 1],
        "split": [expected_split] * 2,
    }
