from hypothesis import given
from hypothesis import strategies as st

from cnnlab.core.csv_io import escape_formula, unescape_formula


@given(st.text("'=+-@1.a\t", max_size=5))
def test_escaped_cell_is_not_a_formula_and_round_trips(text):
    cell = escape_formula(text)
    assert unescape_formula(cell) == text
    assert not cell.startswith(tuple("=+-@\t")) or not cell[1:].strip("1.")
