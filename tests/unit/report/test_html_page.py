from hypothesis import given
from hypothesis import strategies as st

from cnnlab.report.html_page import render_html
from cnnlab.report.markdown import format_table
from support.html_pages import ParsedPage

FRAGMENTS = ["<script>", "</td>", "![a](b)", "[a](b)", "&amp;", *"`|\\*_ ", "犬", "שם"]
TABLE_TAGS = ["div", "table", "thead", "tr", "th", "tbody", "tr", "td"]
NAMES = st.lists(st.sampled_from(FRAGMENTS) | st.text(st.characters(categories="LNPS")))


@given(NAMES.map("".join))
def test_name_is_rendered_as_plain_text(name):
    page = ParsedPage(render_html(format_table([""], [[name]])))
    assert [tag for tag, _ in page.tags] == TABLE_TAGS
    assert page.text.split() == name.split()
