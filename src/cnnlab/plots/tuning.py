"""Plots of a hyperparameter search."""

from pathlib import Path

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cnnlab.plots.style import open_figure, truncate_label


def draw_search_history(path: Path, trials: pd.DataFrame) -> None:
    """`trials` has the columns trial, state and validation_accuracy."""
    with open_figure(path, 7, 3.6, "Each trial's validation accuracy") as figure:
        axis, complete = figure.subplots(), trials[trials["state"] == "complete"]
        running_best = complete["validation_accuracy"].cummax().reindex(trials.index).ffill()
        axis.step(trials["trial"], running_best, where="post", color="0.6", label="best so far")
        for state, marker, label in ("complete", "o", "complete"), ("pruned", "x", "when pruned"):
            rows = trials[trials["state"] == state]
            axis.plot(rows["trial"], rows["validation_accuracy"], marker, label=label)
        axis.set_xlabel(f"Trial ({(trials['state'] == 'failed').sum()} failed, and are not shown)")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
        axis.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside right center")


def draw_parameter_importances(path: Path, importances: pd.Series) -> None:
    """`importances` is indexed by parameter name, and may be empty."""
    count = len(importances)
    title = "Parameter importance" if count else "Too few distinct scores for importances"
    with open_figure(path, 7, 1.2 + 0.3 * count, title) as figure:
        axis = figure.subplots()
        axis.barh(range(count), importances.tolist())
        axis.set_yticks(range(count), [truncate_label(key, 45) for key in importances.index])
        axis.invert_yaxis()
        axis.xaxis.set_major_formatter(PercentFormatter(1))
        axis.set_xlabel("Fraction of the importance, by Optuna's estimate from the complete trials")
