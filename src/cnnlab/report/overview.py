"""Summarize all studies from the results in metrics/, as one HTML page or one Markdown table."""

import html
from collections import Counter
from pathlib import Path

from cnnlab.compare.claims import Verdict
from cnnlab.compare.verdicts import ClaimResult, read_claim_results
from cnnlab.core.errors import UserError
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.core.study import list_studies, load_study
from cnnlab.report.formatting import (
    VERDICT_NOTE,
    format_check_cells,
    format_estimate_cells,
    format_value,
)
from cnnlab.report.html_page import render_html, write_page
from cnnlab.report.markdown import Markup, escape_markdown, format_table, join_blocks
from cnnlab.report.study import format_provenance, get_images_report_path, get_study_report_path

OVERVIEW_PAGE = ARTIFACTS_DIRECTORY / "studies" / "report.html"
VERDICT_ORDER: list[Verdict] = ["holds", "does not hold", "inconclusive", "scaled down"]


def list_reported_studies() -> list[str]:
    if names := [name for name in list_studies() if get_study_report_path(name).exists()]:
        return names
    raise UserError("No study has a report yet. Run `dvc repro studies/dvc.yaml:compare@STUDY`.")


def write_overview() -> Path:
    study_names = list_reported_studies()
    rows = [
        build_overview_row(key, claim_result)
        for name in study_names
        for key, claim_result in read_claim_results(name).items()
    ]
    header = ["Claim", "Verdict", "Published", "Measured", "95% interval", "Accepted"]
    claims = join_blocks("# Claims and verdicts", format_table(header, rows), VERDICT_NOTE)
    parts = [render_html(claims if rows else "# Studies")]
    for name in study_names:
        reports = [
            render_html(path.read_text(encoding="utf-8"), path.parent, heading_offset=1)
            for path in (get_study_report_path(name), get_images_report_path(name))
            if path.exists()
        ]
        provenance = render_html(format_provenance(name))
        if provenance not in reports[0]:  # a report from version 1.0.0 does not name its commit
            reports.insert(1, provenance)
        parts += [f'<section id="{html.escape(name)}">', *reports, "</section>"]
    write_page(OVERVIEW_PAGE, "cnnlab: the studies", *parts)
    return OVERVIEW_PAGE


def build_overview_row(key: str, claim_result: ClaimResult) -> list[str]:
    check_result = claim_result.deciding_check
    check, verdict = check_result.check, check_result.verdict
    cells = format_check_cells(check_result)
    link = f'<a href="#{html.escape(key.partition(".")[0])}">{escape_markdown(key)}</a>'
    statement, description = escape_markdown(claim_result.says), escape_markdown(cells.description)
    return [
        Markup(f"{link}: {statement}<br><small>{description}</small>"),
        Markup(f'<b class="{verdict.replace(" ", "-")}">{verdict}</b>'),
        "" if check.published is None else format_value(check, check.published, exact=True),
        *format_estimate_cells(check_result),
        cells.accepted,
    ]


def format_results_table() -> str:
    """The links are relative to the project root, for its README."""
    rows = []
    for name in list_reported_studies():
        if not (claim_results := read_claim_results(name)):
            continue
        study_header = load_study(name).header
        counts = Counter(result.deciding_check.verdict for result in claim_results.values())
        first_result = next(iter(claim_results.values()))
        headline = claim_results.get(f"{name}.{study_header.headline}", first_result)
        link = f"[{escape_markdown(study_header.title)}]({get_study_report_path(name).as_posix()})"
        rows.append(
            [
                Markup(link),
                " / ".join(str(counts[verdict]) for verdict in VERDICT_ORDER),
                headline.says,
                format_check_cells(headline.deciding_check).measured,
                headline.deciding_check.verdict,
            ]
        )
    counts_title = "Claims that hold / do not / are inconclusive / are scaled down"
    header = ["Study", counts_title, "One of them", "Measured (95% interval)", "Verdict"]
    return format_table(header, rows)
