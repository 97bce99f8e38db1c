"""The workbench's report.

It contains timings, which are not reproducible, so only its figure directory is a DVC output.
"""

from cnnlab.compare.difference import Comparison
from cnnlab.core.files import write_text
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.report.figures import EVALUATION_CAPTIONS, add_input_figure, clear_figure_directory
from cnnlab.report.html_page import render_html, write_page
from cnnlab.report.markdown import escape_markdown, format_table, join_blocks
from cnnlab.report.sections import (
    SUMMARY_HEADER,
    SUMMARY_NOTE,
    build_detail_blocks,
    format_audit_summary,
    format_ensemble_note,
    format_summary_cells,
)
from cnnlab.results.experiment_result import ExperimentResult

WORKBENCH_REPORT = ARTIFACTS_DIRECTORY / "report.md"
WORKBENCH_PAGE = WORKBENCH_REPORT.with_suffix(".html")


def format_workbench_lines(comparison: Comparison) -> list[tuple[str, str]]:
    lines = comparison.format_lines("Baseline", "This run")
    if comparison.difference is None:
        lines.append(("Next", "`cnnlab baseline` makes this run the baseline for its test set."))
    return lines


def write_workbench_report(result: ExperimentResult, comparison: Comparison) -> None:
    title = f"{result.experiment.config.train.model} against the baseline"
    clear_figure_directory(WORKBENCH_REPORT)
    markdown = join_blocks(
        f"# {escape_markdown(title)}",
        format_table(["", "Result"], format_workbench_lines(comparison)),
        "## This run",
        format_table(SUMMARY_HEADER, [format_summary_cells(result)]),
        SUMMARY_NOTE,
        format_ensemble_note(result),
        *build_detail_blocks(WORKBENCH_REPORT, result, EVALUATION_CAPTIONS),
        "## Its inputs",
        format_audit_summary(result),
        add_input_figure(WORKBENCH_REPORT, result.experiment, "preprocess", "scaling"),
        add_input_figure(WORKBENCH_REPORT, result.experiment, "augment", "augmentation"),
    )
    write_text(WORKBENCH_REPORT, markdown)
    write_page(WORKBENCH_PAGE, title, render_html(markdown, WORKBENCH_REPORT.parent))
