"""The tables of a study's report that compare its experiments."""

import statistics
from collections import defaultdict
from pathlib import Path

from cnnlab.compare.baselines.run import list_field_keys
from cnnlab.compare.claims import EPOCH_SCORE_TASKS
from cnnlab.compare.difference import Comparison, format_difference
from cnnlab.compare.forest import list_compared_pairs
from cnnlab.compare.study import StudyComparison
from cnnlab.plots.forest import draw_forest
from cnnlab.report.figures import format_figure, get_figure_directory
from cnnlab.report.markdown import format_table
from cnnlab.report.sections import (
    SUMMARY_HEADER,
    SUMMARY_NOTE,
    format_percent_estimate,
    format_summary_cells,
)
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.stats.intervals import Estimate, estimate_accuracy

EPISODE_COLUMNS = {
    "sampled": "Sampled trials",
    "five_shot": "5-shot",
    "verification": "Pairs",
    "transfer": "Transfer",
    "validation": "Validation",
}
ENSEMBLE_COLUMNS = {"accuracy": "One seed", "ensemble_mean": "By mean", "ensemble_vote": "By vote"}


def build_evidence_blocks(report_path: Path, comparison: StudyComparison) -> list[str]:
    results = list(comparison.results.values())
    rows = [
        [format_experiment_name(result), len(result.seeds), *format_summary_cells(result)]
        for result in results
    ]
    blocks = [format_table(["Experiment", "Seeds", *SUMMARY_HEADER], rows), SUMMARY_NOTE]
    if EPISODE_COLUMNS.keys() & results[0].metrics.keys():
        blocks += ["### Other trials, and pairs", format_metric_table(results, EPISODE_COLUMNS)]
    blocks += build_difference_blocks(report_path, comparison)
    if comparison.study.header.field:
        blocks += build_classical_blocks(comparison)
    if ensembles := [result for result in results if "ensemble_mean" in result.metrics]:
        blocks += ["### Ensembles of the seeds", format_metric_table(ensembles, ENSEMBLE_COLUMNS)]
    return blocks + build_selection_bias_blocks(results)


def format_experiment_name(result: ExperimentResult) -> str:
    name = result.experiment.name.partition("/")[2]
    return f"{name} (scaled down)" if result.experiment.scaled_down else name


def format_metric_table(results: list[ExperimentResult], columns: dict[str, str]) -> str:
    rows = []
    for result in results:
        estimates = map(result.metrics.get, columns)
        cells = [format_percent_estimate(estimate) if estimate else "n/a" for estimate in estimates]
        rows.append([format_experiment_name(result), *cells])
    return format_table(["Experiment", *columns.values()], rows)


def build_difference_blocks(report_path: Path, comparison: StudyComparison) -> list[str]:
    results, rows = comparison.results, []
    for candidate, baseline in list_compared_pairs(results):
        difference = (
            comparison.forest.get((candidate, baseline))
            or Comparison(results[baseline].outcome, results[candidate].outcome).difference
        )
        text = format_difference(difference) if difference else "another test set"
        rows.append([candidate, baseline, text])
    if not rows:
        return []
    return [
        "### Differences",
        *(build_forest_blocks(report_path, comparison) if comparison.forest else []),
        format_table(["Experiment", "Against", "Difference in test accuracy"], rows),
    ]


def build_forest_blocks(report_path: Path, comparison: StudyComparison) -> list[str]:
    groups: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for (name, _), estimate in comparison.forest.items():
        groups[comparison.results[name].experiment.forest][name] = estimate.round_values()
    draw_forest(get_figure_directory(report_path) / "forest.png", groups)
    caption = "What each change does to test accuracy, paired by seed and by image."
    command = next(iter(comparison.results.values())).experiment.format_command("compare")
    return [
        format_figure(report_path, "forest.png", caption, command),
        "A difference in this plot has that wider interval in the claims and below.",
    ]


def format_error_rate(accuracy: Estimate) -> str:
    mean, low, high = accuracy.round_values()
    return format_percent_estimate({"mean": 1 - mean, "low": 1 - high, "high": 1 - low})


def build_classical_blocks(comparison: StudyComparison) -> list[str]:
    rows = []
    for key in list_field_keys(comparison.study):
        outcome = comparison.results[key.experiment_name].outcome
        design = outcome.cluster_ids, outcome.is_cross_validated
        baseline = comparison.baselines[key]
        assert baseline.costs is not None
        rows.append(
            [
                key.baseline_name,
                format_error_rate(estimate_accuracy(baseline.get_correctness(), *design)),
                f"{baseline.costs.train_seconds:.1f}",
                f"{baseline.costs.latency_ms:.2f}",
                f"{baseline.costs.stored_value_count:,}",
            ]
        )
    results = [comparison.results[key.partition("/")[2]] for key in comparison.study.header.field]
    for result in results:
        *_, parameters, train_seconds, latency = format_summary_cells(result)
        error_rate = format_error_rate(result.outcome.estimate_accuracy())
        rows.append(
            [format_experiment_name(result), error_rate, train_seconds, latency, parameters]
        )
    header = ["Method", "Test error", "Training, s", "Latency, ms", "Stored values"]
    note = (
        f"The first three are scikit-learn's, with its own threads, on the pixels that "
        f"{format_experiment_name(results[0])} sees: logistic regression, three nearest "
        "neighbours, and an SVM with a polynomial kernel of degree 4."
    )
    return ["### Against the classical methods", format_table(header, rows), note]


def build_selection_bias_blocks(results: list[ExperimentResult]) -> list[str]:
    """Show how much selecting the epoch, and the seed, on the test set inflates the accuracy."""
    rows = []
    for result in results:
        train_config = result.experiment.config.train
        scores_test_set = (
            "test" in train_config.watch and train_config.loss_spec.task in EPOCH_SCORE_TASKS
        )
        if train_config.patience and scores_test_set:
            unbiased = result.metrics["accuracy"]["mean"]
            best_by_seed = result.history.groupby("seed")["test_accuracy"].max()
            accuracies = unbiased, statistics.fmean(best_by_seed), best_by_seed.max()
            rows.append([format_experiment_name(result), *(f"{value:.2%}" for value in accuracies)])
    header = ["Experiment", "Epoch by validation", "Epoch by test", "Epoch and seed by test"]
    note = "Only the first column is an unbiased estimate. The others show the selection bias."
    return ["### Selection on the test set", format_table(header, rows), note] if rows else []
