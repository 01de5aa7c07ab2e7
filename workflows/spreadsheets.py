"""CSV that a spreadsheet opens as text: no cell is run as a formula."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from workflows.graph.values import as_json, as_text

# Where the list separator is a semicolon or a tab, a spreadsheet also starts a cell after those,
# and after a line break, whatever our quotes say.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r\n])')


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """One piece of text for each row, made as it is asked for: fit for a streaming response.

    The first starts with a byte-order mark, without which Excel misreads UTF-8.
    """
    writer = csv.writer(_Echo())
    for index, row in enumerate(chain([header], rows)):
        yield ("" if index else "\ufeff") + writer.writerow(map(_cell, row))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float | Decimal):
        return str(value)
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=as_json)
    return _FORMULA.sub("'", as_text(value))
