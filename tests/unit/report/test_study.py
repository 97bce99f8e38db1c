import re
from dataclasses import replace

from cnnlab.compare.verdicts import read_claim_results
from cnnlab.report.markdown import format_table
from cnnlab.report.overview import list_reported_studies
from cnnlab.report.study import build_claim_rows, format_provenance, get_study_report_path
from cnnlab.results.provenance import Provenance, write_provenance
from cnnlab.stats.intervals import Estimate
from support.imports import ROOT

# Committed reports may have been formatted from unrounded estimates.
ROUNDING_OFFSETS = (-5e-7, 0, 5e-7)


def format_stored_claim_rows(study_name, offset):
    claim_results = read_claim_results(study_name)
    for claim_result in claim_results.values():
        claim_result.check_results[:] = [
            replace(result, estimate=Estimate(*(value + offset for value in result.estimate)))
            for result in claim_result.check_results
        ]
    return format_table([""] * 5, build_claim_rows(claim_results)).split("\n", 2)[2]


def test_committed_reports_match_the_stored_claims(monkeypatch):
    monkeypatch.chdir(ROOT)
    for name in list_reported_studies():
        report = get_study_report_path(name).read_text(encoding="utf-8")
        tokens = re.search(r"(?s)\| \*\*.*?\n\n", report)[0].split()
        variants = [format_stored_claim_rows(name, offset).split() for offset in ROUNDING_OFFSETS]
        for token, *expected_tokens in zip(tokens, *variants, strict=True):
            assert token in expected_tokens, name


def test_provenance_without_a_commit_says_so(working_directory):
    assert format_provenance("toy") == ""
    write_provenance("toy", Provenance(commit=None, python="3.14", results_digest=""))
    assert "not in a commit" in format_provenance("toy")
