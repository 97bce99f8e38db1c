"""Sections that describe one experiment, in the workbench's report and in the studies' reports."""

import json
import math
import statistics
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from cnnlab.core.files import read_json
from cnnlab.report.figures import add_evaluation_figure
from cnnlab.report.markdown import escape_markdown, format_table
from cnnlab.results.experiment_result import ExperimentResult

SUMMARY_HEADER = ["Test accuracy", "Test loss", "Parameters", "Training, s", "Latency, ms"]
SUMMARY_NOTE = (
    "Parentheses hold 95% confidence intervals over the seeds and the test samples. The loss is "
    "the recipe's. Training time is the median over seeds; it includes per-epoch evaluation, but "
    "not compilation or feature extraction. Latency is the median for one image on one thread."
)


def format_percent_estimate(estimate: dict[str, float]) -> str:
    return "{mean:.2%} ({low:.2%} to {high:.2%})".format(**estimate)


def format_summary_cells(result: ExperimentResult) -> list[str]:
    timings = result.timings
    timing_cells = [
        f"{statistics.median(timings[key]):.{decimals}f}" if key in timings else "not timed here"
        for key, decimals in (("train_seconds", 1), ("latency_ms", 2))
    ]
    return [
        format_percent_estimate(result.metrics["accuracy"]),
        "{mean:.4f} ({low:.4f} to {high:.4f})".format(**result.metrics["loss"]),
        f"{result.read_table('layers')['parameters'].sum():,}",
        *timing_cells,
    ]


def format_ensemble_note(result: ExperimentResult) -> str:
    if "ensemble_mean" not in result.metrics:
        return ""
    by_mean = format_percent_estimate(result.metrics["ensemble_mean"])
    by_vote = format_percent_estimate(result.metrics["ensemble_vote"])
    return f"The ensemble of the seeds scores {by_mean} by mean, and {by_vote} by vote."


def format_audit_summary(result: ExperimentResult) -> str:
    audit = read_json(result.experiment.get_output_directory("audit") / "findings.json")
    return "\n".join(f"- {escape_markdown(line)}" for line in audit["summary"])


def format_class_table(result: ExperimentResult) -> str:
    rows = [
        [name, count, *("n/a" if math.isnan(score) else f"{score:.1%}" for score in scores)]
        for name, count, *scores in result.read_table("classes").itertuples(index=False)
    ]
    return format_table(["Class", "Test images", "Precision", "Recall", "F1"], rows)


def format_episode_table(result: ExperimentResult) -> str:
    """One row per episode set, with its protocol and its accuracy."""
    protocols, metrics = result.read_table("trials").set_index("measure"), result.metrics
    rows = [
        [name, split, *(f"{count:,}" for count in counts), format_percent_estimate(metrics[name])]
        for name, split, *counts in protocols.itertuples()
    ]
    pair_count = 2 * protocols["trials"]["sampled"]
    return format_table(["Measure", *protocols.columns.str.capitalize(), "Right"], rows) + (
        f"\n\nVerification: {format_percent_estimate(metrics['verification'])} of {pair_count:,} "
        "test pairs, half of which match, at the threshold that is best on validation."
    )


def build_detail_blocks(
    report_path: Path, result: ExperimentResult, figure_names: Iterable[str], prefix: str = ""
) -> list[str]:
    experiment = result.experiment
    format_task_section = resolve_name(experiment.config.train.task_spec.report_section)
    layer_rows = [
        [*cells, f"{parameter_count:,}"]
        for *cells, parameter_count in result.read_table("layers").itertuples(index=False)
    ]
    setting_rows = [
        [key, json.dumps(value).strip('"')] for key, value in result.outcome.settings.items()
    ]
    return [
        *(add_evaluation_figure(report_path, experiment, name, prefix) for name in figure_names),
        format_task_section(result),
        format_table(["Block", "Layer", "Output", "Parameters"], layer_rows),
        format_table(["Setting", "Value"], setting_rows),
    ]
