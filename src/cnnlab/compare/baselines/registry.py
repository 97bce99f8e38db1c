"""The definitions of the baselines that a claim can name, as EXPERIMENT:BASELINE.

As in the metric registry, an implementation is a "module:attribute" reference.
"""

from dataclasses import dataclass

_CLASSICAL = "cnnlab.compare.baselines.classical"
_ONE_SHOT = "cnnlab.compare.baselines.one_shot"


@dataclass(frozen=True, kw_only=True)
class BaselineSpec:
    task: str
    runner: str  # (name, dataset, episodes, seeds) -> BaselineResult
    method: str  # its signature is defined by the runner
    metrics: tuple[str, ...]
    uses_episodes: bool = False
    is_seeded: bool = False  # so it runs once per seed


def _define_classical_baseline(method: str) -> BaselineSpec:
    return BaselineSpec(
        task="classification",
        runner=f"{_CLASSICAL}:run_classical_baseline",
        method=f"{_CLASSICAL}:{method}",
        metrics=("accuracy",),
    )


def _define_one_shot_baseline(method: str, is_seeded: bool = False) -> BaselineSpec:
    return BaselineSpec(
        task="one_shot",
        runner=f"{_ONE_SHOT}:run_one_shot_baseline",
        method=f"{_ONE_SHOT}:{method}",
        metrics=("accuracy", "sampled", "transfer", "mistakes"),
        uses_episodes=True,
        is_seeded=is_seeded,
    )


# The table of a study's `field` has one row for each.
CLASSICAL_BASELINES = {
    "linear": _define_classical_baseline("fit_logistic_regression"),
    "neighbours": _define_classical_baseline("fit_nearest_neighbors"),
    "svm": _define_classical_baseline("fit_polynomial_svm"),
}

BASELINES = {
    "pixels": _define_one_shot_baseline("score_by_pixel_distance"),
    "hausdorff": _define_one_shot_baseline("score_by_hausdorff_distance"),
    "classifier": _define_one_shot_baseline("score_by_classifier", is_seeded=True),
    **CLASSICAL_BASELINES,
}
