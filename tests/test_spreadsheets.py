import csv
import io
from decimal import Decimal
from itertools import count

import pytest

from workflows.spreadsheets import csv_lines


def cells(value, delimiter=","):
    text = "".join(csv_lines(["id", "text"], [[1, value]])).encode().decode("utf-8-sig")
    return [cell for row in csv.reader(io.StringIO(text, ""), delimiter=delimiter) for cell in row]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", "a\n=1"])
def test_no_cell_starts_a_formula_whatever_the_list_separator(text, delimiter):
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells(text, delimiter))


@pytest.mark.parametrize(
    ("value", "shown"),
    [(Decimal("-1.50"), "-1.50"), (None, ""), ('é, "b"\nc', 'é, "b"\nc'), ({"a": 1}, '{"a": 1}')],
)
def test_other_values_are_left_alone(value, shown):
    assert cells(value) == ["id", "text", "1", shown]


def test_rows_are_read_only_as_they_are_needed():
    lines = csv_lines(["n"], ([n] for n in count()))
    assert [next(lines), next(lines)] == ["\ufeffn\r\n", "0\r\n"]
