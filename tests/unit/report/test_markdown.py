from cnnlab.report.markdown import format_table


def test_table_cells_are_escaped():
    row = format_table(["name"], [["a|b\n<script>*c*_d_e"]]).splitlines()[-1]
    assert row == r"| a\|b \<script>\*c\*\_d_e |"
