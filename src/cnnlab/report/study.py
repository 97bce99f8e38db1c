"""A study's reports: the committed one with claims and evidence, and the one with its images."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from cnnlab.compare.study import StudyComparison
from cnnlab.compare.verdicts import ClaimResult
from cnnlab.core.files import write_text
from cnnlab.core.paths import ARTIFACTS_DIRECTORY, METRICS_DIRECTORY
from cnnlab.plots.evaluation import draw_curves
from cnnlab.report.evidence import build_evidence_blocks
from cnnlab.report.figures import (
    add_evaluation_figure,
    add_input_figure,
    clear_figure_directory,
    format_figure,
    get_figure_directory,
)
from cnnlab.report.formatting import VERDICT_NOTE, format_check_cells
from cnnlab.report.markdown import Markup, escape_markdown, format_table, join_blocks
from cnnlab.report.sections import build_detail_blocks, format_audit_summary
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.results.provenance import read_provenance
from cnnlab.results.run_metadata import read_run_metadata

MAX_CURVES_PER_FIGURE = 5


def get_study_report_path(study_name: str) -> Path:
    return METRICS_DIRECTORY / "reports" / f"{study_name}.md"


def get_images_report_path(study_name: str) -> Path:
    """Git ignores it, because the dataset's images and file names may be private."""
    return ARTIFACTS_DIRECTORY / "studies" / "compare" / study_name / "images.md"


def write_study_report(comparison: StudyComparison) -> None:
    study, results = comparison.study, comparison.results
    report_path = get_study_report_path(study.name)
    clear_figure_directory(report_path)
    blocks = [
        *build_introduction_blocks(comparison),
        *build_claim_blocks(comparison.claim_results),
        "## Experiments",
        *build_evidence_blocks(report_path, comparison),
        "## Curves",
        *build_curve_blocks(report_path, results),
        "## Inputs",
    ]
    for name, result in index_by_input(results).items():
        figure = add_input_figure(report_path, result.experiment, "preprocess", f"input-{name}")
        blocks += [f"{escape_markdown(name)}:", figure]
    blocks.append("## Each experiment")
    for name, result in results.items():
        details = build_detail_blocks(report_path, result, study.header.figures, f"{name}-")
        blocks += wrap_collapsible(name, *details)
    write_text(report_path, join_blocks(*blocks))


def write_images_report(comparison: StudyComparison) -> None:
    study, results = comparison.study, comparison.results
    report_path = get_images_report_path(study.name)
    clear_figure_directory(report_path)
    blocks = ["## The audit"]
    for name, result in index_by_input(results).items():
        blocks += [f"{escape_markdown(name)}:", format_audit_summary(result)]
    blocks.append("## Samples")
    first_names: dict[tuple[str, str], str] = {}  # by input and augmentation policy
    for name, result in results.items():
        experiment = result.experiment
        first_names.setdefault((experiment.input, str(experiment.config.augment.policy)), name)
    for name in first_names.values():
        figure = add_input_figure(report_path, results[name].experiment, "augment", name)
        blocks += [f"As {escape_markdown(name)} sees them:", figure]
    if "errors" not in study.header.figures:
        blocks.append("## Errors")
        for name, result in results.items():
            figure = add_evaluation_figure(report_path, result.experiment, "errors", f"{name}-")
            blocks += wrap_collapsible(name, figure)
    write_text(report_path, join_blocks(*blocks))


def build_introduction_blocks(comparison: StudyComparison) -> list[str]:
    study, results = comparison.study, list(comparison.results.values())
    runs = [read_run_metadata(result.experiment, result.outcome.result) for result in results]
    machines = dict.fromkeys(run.machine_description for run in runs if run.machine)
    source = (
        f"Made by `{results[0].experiment.format_command('compare')}` from "
        f"[{study.path.name}](../../{study.path.as_posix()}), "
        f"on {escape_markdown(study.header.data.name)} "
        f"with {results[0].outcome.test_set_description}."
    )
    scaled_down_note = "**Scaled down:** run on a smaller budget than published."
    return [
        f"# {escape_markdown(study.header.title)}",
        escape_markdown(study.header.about),
        scaled_down_note if study.header.scaled_down else "",
        source,
        f"Trained on {escape_markdown(', and on '.join(machines))}." if machines else "",
        format_provenance(study.name),
    ]


def format_provenance(study_name: str) -> str:
    if not (provenance := read_provenance(study_name)):
        return ""
    code = f"the code of commit `{provenance.commit}`"
    if provenance.commit is None:
        code = "code that is not in a commit of this repository"
    return f"Computed by {code}, with Python {provenance.python}."


def build_claim_blocks(claim_results: dict[str, ClaimResult]) -> list[str]:
    if not claim_results:
        return []
    header = ["Claim", "Verdict", "Check", "Accepted", "Measured (95% interval)"]
    blocks = ["## Claims", format_table(header, build_claim_rows(claim_results)), VERDICT_NOTE]
    variant_rows = [
        [key.partition(".")[2], *format_check_cells(check_result), check_result.verdict]
        for key, claim_result in claim_results.items()
        for check_result in claim_result.variant_results
    ]
    if variant_rows:
        header = ["Claim", "Check", "Accepted", "Measured (95% interval)", "Would be"]
        blocks += ["### The same checks on the variants", format_table(header, variant_rows)]
    return blocks


def build_claim_rows(claim_results: dict[str, ClaimResult]) -> list[list[str]]:
    """One row per check. Only the first row of a claim holds its name and verdict."""
    rows = []
    for key, claim_result in claim_results.items():
        name = escape_markdown(key.partition(".")[2])
        claim_cells: list[str] = [
            Markup(f"**{name}**: {escape_markdown(claim_result.says)}"),
            Markup(f"**{claim_result.deciding_check.verdict}**"),
        ]
        for check_result in claim_result.check_results:
            description, accepted, measured = format_check_cells(check_result)
            if len(claim_result.check_results) > 1:
                measured += f"; {check_result.verdict}"
            rows.append([*claim_cells, description, accepted, measured])
            claim_cells = ["", ""]
    return rows


def build_curve_blocks(report_path: Path, results: dict[str, ExperimentResult]) -> list[str]:
    """Draw separate figures for each input and loss, since losses cannot share an axis."""
    groups: dict[tuple[str, str], dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, result in results.items():
        input_name = result.experiment.input.partition("/")[2]
        groups[input_name, result.experiment.config.train.loss][name] = result.history
    blocks = []
    for (input_name, loss), histories in groups.items():
        reference_name, *other_names = histories  # the reference appears in every figure
        step = MAX_CURVES_PER_FIGURE - 1
        for number, start in enumerate(range(0, len(other_names) or 1, step), 1):
            names = [reference_name, *other_names[start : start + step]]
            file_name = f"curves-{input_name}-{loss}{f'-{number}' if start else ''}.png"
            path = get_figure_directory(report_path) / file_name
            draw_curves(path, {name: histories[name] for name in names})
            caption = (
                f"Accuracy and loss after each epoch of {', '.join(names)}, which train on the "
                f"input {input_name} with the loss {loss}."
            )
            command = results[reference_name].experiment.format_command("compare")
            blocks.append(format_figure(report_path, file_name, caption, command))
    return blocks


def index_by_input(results: dict[str, ExperimentResult]) -> dict[str, ExperimentResult]:
    return {result.experiment.input.partition("/")[2]: result for result in results.values()}


def wrap_collapsible(summary: str, *blocks: str) -> list[str]:
    return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]
