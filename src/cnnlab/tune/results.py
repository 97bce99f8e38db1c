"""Report a search's trials: on the terminal, as a table and as plots."""

from pathlib import Path

import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from cnnlab.core.csv_io import write_csv
from cnnlab.plots.tuning import draw_parameter_importances, draw_search_history
from cnnlab.tune.overrides import format_override_value
from cnnlab.tune.search import list_finished_trials


def get_trial_state(trial: FrozenTrial) -> str:
    """`complete`, `pruned` or `failed`. Optuna stores a failed trial as pruned."""
    return "failed" if "problem" in trial.user_attrs else trial.state.name.lower()


def format_changes(trial: FrozenTrial) -> dict[str, str]:
    return {key: format_override_value(value) for key, value in trial.user_attrs["changes"].items()}


def format_trial(trial: FrozenTrial) -> str:
    state = get_trial_state(trial)
    changes = ", ".join(f"{key}={value}" for key, value in format_changes(trial).items())
    if state == "failed":
        return f"trial {trial.number}: failed with {changes}. {trial.user_attrs['problem']}"
    pruning = f", pruned after epoch {trial.last_step}" if state == "pruned" else ""
    return f"trial {trial.number}: {trial.value:.2%}{pruning}, with {changes}"


def write_results(output_directory: Path, study: optuna.Study) -> None:
    trials = pd.DataFrame(
        {
            "trial": trial.number,
            "state": get_trial_state(trial),
            "validation_accuracy": trial.value,
            "epochs": trial.last_step or 0,
            **format_changes(trial),
            "problem": trial.user_attrs.get("problem", ""),
        }
        for trial in list_finished_trials(study)
    )
    write_csv(output_directory / "trials.csv", trials)
    draw_search_history(output_directory / "history.png", trials)
    draw_parameter_importances(output_directory / "importance.png", compute_importances(study))


def compute_importances(study: optuna.Study) -> pd.Series:
    """Empty if all complete trials have the same score."""
    scores = {trial.value for trial in study.get_trials(states=[TrialState.COMPLETE])}
    importances = optuna.importance.get_param_importances(study) if len(scores) > 1 else {}
    return pd.Series(importances, dtype=float)
