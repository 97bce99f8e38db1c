"""The definitions of the metrics that a claim can measure.

An implementation is a "module:attribute" reference that is imported on use, because claims are
validated before any stage has run. A new metric is one function and one entry in `METRICS`.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from cnnlab.core.registry import TASKS

if TYPE_CHECKING:
    from cnnlab.preprocess.episodes import EpisodeKind

_PREDICTION_METRICS = "cnnlab.metrics.prediction_metrics"
_RUN_METRICS = "cnnlab.metrics.run_metrics"
_INTERVALS = "cnnlab.stats.intervals"

UNBOUNDED = (-math.inf, math.inf)


class Unit(NamedTuple):
    """How a value is displayed."""

    factor: int
    decimals: int
    suffix: str = ""
    difference_suffix: str = ""
    is_signed: bool = False  # the sign is shown even if the value is not a difference


PERCENT = Unit(100, 2, "%", " points")
POINTS = Unit(100, 2, " points", " points", is_signed=True)
COUNT = Unit(1, 0)


@dataclass(frozen=True, kw_only=True)
class MetricSpec:
    label: str
    unit: Unit
    tasks: tuple[str, ...] = tuple(TASKS)

    # `compute` takes a Predictions or an ExperimentResult, and `argument` by keyword. It returns
    # scores shaped (seed, sample) or (seed, 1), or None if they were not recorded.
    compute: str
    source: Literal["predictions", "result"] = "predictions"
    argument: Literal["label", "level"] | None = None  # the key that a check must set
    episode_kind: EpisodeKind | None = None  # the episodes that are scored instead of the test set

    # (scores, cluster_ids, is_cross_validated) -> Estimate. None if `compute` returns an Estimate.
    interval: str | None = f"{_INTERVALS}:estimate_mean"
    bounds: tuple[float, float] = UNBOUNDED  # the confidence interval is clipped to them
    difference_bounds: tuple[float, float] | None = UNBOUNDED  # None if it takes no `minus`

    accepts_split_and_epoch: bool = False
    reads_history: bool = False  # of every epoch, so early stopping must be off
    reads_epoch_scores: bool = False  # so the split must be in train.watch
    depends_on_training: bool = True
    is_timing: bool = False  # so it is not reproducible
    is_count: bool = False  # so a zero-width confidence interval is not displayed
    non_finite_text: str = "n/a"


def _define_episode_accuracy(label: str, episode_kind: EpisodeKind) -> MetricSpec:
    return MetricSpec(
        label=label,
        unit=PERCENT,
        tasks=("one_shot",),
        compute=f"{_PREDICTION_METRICS}:get_correctness",
        episode_kind=episode_kind,
        interval=f"{_INTERVALS}:estimate_accuracy",
        difference_bounds=(-1, 1),
    )


METRICS = {
    "accuracy": MetricSpec(
        label="accuracy",
        unit=PERCENT,
        compute=f"{_PREDICTION_METRICS}:get_correctness",
        interval=f"{_INTERVALS}:estimate_accuracy",
        difference_bounds=(-1, 1),
        accepts_split_and_epoch=True,
    ),
    "loss": MetricSpec(
        label="loss",
        unit=Unit(1, 4),
        compute=f"{_PREDICTION_METRICS}:get_losses",
        interval=f"{_INTERVALS}:estimate_loss",
        accepts_split_and_epoch=True,
    ),
    "parameters": MetricSpec(
        label="parameters",
        unit=COUNT,
        compute=f"{_RUN_METRICS}:count_parameters",
        source="result",
        depends_on_training=False,
        is_count=True,
    ),
    "train_seconds": MetricSpec(
        label="training time",
        unit=Unit(1, 1, " s", " s"),
        compute=f"{_RUN_METRICS}:get_train_seconds",
        source="result",
        is_timing=True,
    ),
    "latency_ms": MetricSpec(
        label="latency",
        unit=Unit(1, 3, " ms", " ms"),
        compute=f"{_RUN_METRICS}:get_latency_ms",
        source="result",
        is_timing=True,
    ),
    "epochs_to_reach": MetricSpec(
        label="epochs to reach",
        unit=COUNT,
        tasks=("classification",),
        compute=f"{_RUN_METRICS}:estimate_epochs_to_reach",
        source="result",
        argument="level",
        interval=None,
        difference_bounds=None,
        reads_history=True,
        reads_epoch_scores=True,
        non_finite_text="never",
    ),
    "test_lead": MetricSpec(
        label="smallest lead of test over running training accuracy",
        unit=POINTS,
        tasks=("classification",),
        compute=f"{_RUN_METRICS}:compute_test_lead",
        source="result",
        reads_history=True,
        reads_epoch_scores=True,
    ),
    "feature_drift": MetricSpec(
        label="drift of the feature maps' sd",
        unit=PERCENT._replace(decimals=1),
        tasks=("classification",),
        compute=f"{_RUN_METRICS}:compute_feature_drift",
        source="result",
        reads_history=True,
    ),
    "running_accuracy": MetricSpec(
        label="running training accuracy in the last epoch",
        unit=PERCENT,
        tasks=("classification",),
        compute=f"{_RUN_METRICS}:get_final_running_accuracy",
        source="result",
        bounds=(0, 1),
        reads_history=True,
    ),
    "overfit": MetricSpec(
        label="running training accuracy minus test accuracy",
        unit=POINTS,
        tasks=("classification",),
        compute=f"{_RUN_METRICS}:compute_generalization_gap",
        source="result",
        reads_history=True,
    ),
    "recall": MetricSpec(
        label="recall of",
        unit=PERCENT,
        tasks=("classification",),
        compute=f"{_PREDICTION_METRICS}:get_class_correctness",
        argument="label",
        interval=f"{_INTERVALS}:estimate_accuracy",
        difference_bounds=(-1, 1),
    ),
    "recall_spread": MetricSpec(
        label="best class's recall minus the worst's",
        unit=POINTS,
        tasks=("classification",),
        compute=f"{_PREDICTION_METRICS}:compute_recall_spread",
        bounds=(0, 1),
        difference_bounds=(-1, 1),
    ),
    "sampled": _define_episode_accuracy("accuracy on sampled trials", "sampled"),
    "five_shot": _define_episode_accuracy("accuracy on 5-shot trials", "five_shot"),
    "verification": _define_episode_accuracy("pair accuracy", "sampled"),
    "transfer": _define_episode_accuracy("accuracy on transfer trials", "transfer"),
    "mistakes": MetricSpec(
        label="mistakes on the test trials",
        unit=COUNT,
        tasks=("one_shot",),
        compute=f"{_PREDICTION_METRICS}:count_errors",
        difference_bounds=None,
        is_count=True,
    ),
}
