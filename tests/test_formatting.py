import pytest

from device.formatting import escape_formula, format_table


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t1", "\r1"])
def test_formula_cell_gets_the_prefix(cell):
    assert (escape_formula(cell), escape_formula(cell, "./")) == (f"'{cell}", f"./{cell}")


@pytest.mark.parametrize("cell", ["", "Ada", "a=b", "1-2"])
def test_text_cell_is_unchanged(cell):
    assert escape_formula(cell) == cell


def test_table_aligns_wide_characters_and_escapes_controls():
    assert format_table([("李明", "a"), ("Ada", "b"), ("\x1b", "c")]) == ["李明  a", "Ada   b", "\\x1b  c"]
