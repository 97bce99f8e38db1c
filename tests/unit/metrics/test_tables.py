import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from cnnlab.metrics.tables import (
    compute_class_metrics,
    compute_confusion_matrix,
    select_worst_errors,
)


def test_class_metrics_match_scikit_learn():
    rng, classes = np.random.default_rng(0), list("abcde")
    labels, predicted = rng.choice(list("abc"), 200), rng.choice(list("abd"), 200)
    predictions = pd.DataFrame({"seed": [0, 1] * 100, "label": labels, "predicted": predicted})
    actual = compute_class_metrics(compute_confusion_matrix(predictions, classes))
    expected = precision_recall_fscore_support(
        labels, predicted, labels=classes, average=None, zero_division=np.nan
    )
    np.testing.assert_allclose(actual[["precision", "recall", "f1"]].T, expected[:3])


def test_errors_of_several_seeds_rank_first():
    predictions = pd.DataFrame(
        {
            "seed": [0, 0, 0, 1, 1, 1],
            "label": list("aaaaaa"),
            "predicted": list("bbaaca"),
            "confidence": [0.99, 0.6, 1, 1, 0.7, 1],
            "position": [0, 1, 2] * 2,
        }
    )
    errors = select_worst_errors(predictions, 5)
    assert list(zip(errors["position"], errors["predicted"], strict=True)) == [(1, "c"), (0, "b")]
