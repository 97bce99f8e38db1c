import re

from cnnlab.core.files import read_json
from cnnlab.report.overview import format_results_table, write_overview
from support.html_pages import ParsedPage
from support.imports import ROOT

CLAIM_KEYS = read_json(ROOT / "metrics/claims.json").keys()


def test_page_lists_every_claim_and_is_self_contained(working_directory):
    for directory in "metrics", "studies":
        (working_directory / directory).symlink_to(ROOT / directory)
    html = write_overview().read_text(encoding="utf-8")
    first_table = ParsedPage(html.partition("</table>")[0]).text
    assert all(f"{key}: " in first_table for key in CLAIM_KEYS)
    urls = [
        attributes[name]
        for _, attributes in ParsedPage(html).tags
        for name in attributes.keys() & {"src", "href"}
    ]
    assert {url[:5] for url in urls if not url.startswith("#")} == {"data:"}
    assert "figure is missing" not in html
    assert html.count("Computed by the code of commit") == html.count("<section")


def test_readme_table_matches_the_committed_results(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert format_results_table() in (ROOT / "README.md").read_text(encoding="utf-8")


def test_every_claim_of_the_articles_has_a_verdict(shared_datasets):
    articles = (shared_datasets.parent / "articles.md").read_text(encoding="utf-8")
    expected_keys = set(re.findall(r"(?m)^\| `?([a-z]+\.[\w-]+)`? \|", articles))
    assert len(expected_keys) > 30 and expected_keys <= CLAIM_KEYS
