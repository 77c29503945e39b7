"""CSV in which a spreadsheet finds no formula, whatever people typed."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

CONTENT_TYPE = "text/csv; charset=utf-8"
# With their full-width forms, which some spreadsheets also evaluate.
_SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
# A spreadsheet set to split at semicolons or tabs ignores our quotes, and starts a cell after each of these.
_CELL_START = r"(^|[;\t\r\n])"
# Apostrophes are looked past, so that one which was there can be told from ours.
_RISK = rf"""(?=[\s"']*[{re.escape(_SIGNS)}])"""
_UNGUARDED = re.compile(rf"{_CELL_START}{_RISK}|^(?='*[\t\r\n])")
_GUARDED = re.compile(rf"{_CELL_START}'{_RISK}|^'(?='*[\t\r\n])")


def heading(names: Iterable[str]) -> bytes:
    # Without the mark, Excel reads UTF-8 as the local code page.
    return codecs.BOM_UTF8 + rows([names])


def rows(values: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in values)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True) if isinstance(value, dict) else str(value)
    return _UNGUARDED.sub(r"\1'", text)


def original(cell: str) -> str:
    """The text that `rows` wrote as this cell."""
    return _GUARDED.sub(r"\1", cell)
