"""The scikit-learn classifiers, on raw pixels, that neural networks were compared with in 1995.

Their hyperparameters are fixed, and were not tuned.
"""

import statistics
import time
import warnings
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from cnnlab.compare.baselines.registry import BASELINES
from cnnlab.compare.baselines.result import BaselineCosts, BaselineResult
from cnnlab.core.config import Split
from cnnlab.core.errors import UserError
from cnnlab.preprocess.dataset import Dataset

MAX_TRAINING_IMAGES = 100_000  # an SVM's training time is quadratic in their number
MAX_PIXEL_VALUES = 2**28
LATENCY_SAMPLE_COUNT = 20


class FittedEstimator(NamedTuple):
    estimator: Any
    stored_value_count: int


def fit_logistic_regression(features: np.ndarray, labels: np.ndarray) -> FittedEstimator:
    estimator = LogisticRegression(max_iter=200).fit(features, labels)
    return FittedEstimator(estimator, estimator.coef_.size + estimator.intercept_.size)


def fit_nearest_neighbors(features: np.ndarray, labels: np.ndarray) -> FittedEstimator:
    estimator = KNeighborsClassifier(min(3, len(features)), algorithm="brute").fit(features, labels)
    return FittedEstimator(estimator, features.size)


def fit_polynomial_svm(features: np.ndarray, labels: np.ndarray) -> FittedEstimator:
    estimator = SVC(kernel="poly", degree=4, coef0=1, C=10, cache_size=1000).fit(features, labels)
    arrays = estimator.support_vectors_, estimator.dual_coef_, estimator.intercept_
    return FittedEstimator(estimator, sum(array.size for array in arrays))


def run_classical_baseline(
    name: str, dataset: Dataset, episodes: None, seeds: Sequence[int]
) -> BaselineResult:
    """With cross-validation, the costs are those of the first fold."""
    fold_results = [_evaluate_fold(name, fold) for fold in dataset.folds]
    correct = np.concatenate([fold_correct for fold_correct, _ in fold_results])
    return BaselineResult(correct=[correct.tolist()], costs=fold_results[0][1])


def _evaluate_fold(name: str, fold: Dataset) -> tuple[np.ndarray, BaselineCosts]:
    image_count = fold.count_images("train")
    value_count = image_count * fold.get_images("train")[0].size
    if image_count > MAX_TRAINING_IMAGES or value_count > MAX_PIXEL_VALUES:
        raise UserError(
            f"The baseline {name} takes up to {MAX_TRAINING_IMAGES:,} training images and "
            f"{MAX_PIXEL_VALUES:,} pixel values, but the input has {image_count:,} and "
            f"{value_count:,}. Reduce the input, or remove the classical baselines from the study."
        )
    fit_estimator = resolve_name(BASELINES[name].method)
    train_features, test_features = _load_features(fold, "train"), _load_features(fold, "test")
    train_labels = fold.get_labels("train")
    with warnings.catch_warnings(action="ignore"):  # logistic regression stops before convergence
        start_time = time.perf_counter()
        estimator, stored_value_count = fit_estimator(train_features, train_labels)
        train_seconds = time.perf_counter() - start_time
    correct = estimator.predict(test_features) == fold.get_labels("test")
    return correct, BaselineCosts(
        train_seconds=train_seconds,
        latency_ms=_measure_latency_ms(estimator, test_features[:LATENCY_SAMPLE_COUNT]),
        stored_value_count=stored_value_count,
    )


def _load_features(dataset: Dataset, split: Split) -> np.ndarray:
    offset, divisor = np.array([dataset.inputs.offset, dataset.inputs.divisor], np.float32)
    images = (dataset.get_images(split)[:] - offset) / divisor
    return images.reshape(len(images), -1)


def _measure_latency_ms(estimator: Any, features: np.ndarray) -> float:
    durations = []
    for sample in features:
        start_time = time.perf_counter()
        estimator.predict(sample[None])
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)
