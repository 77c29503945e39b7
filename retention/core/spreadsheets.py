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
_FORMULA_START = re.compile(rf"""(^|[;\t\r\n])(?=[\s"]*[{re.escape(_SIGNS)}])""")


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
    text = _FORMULA_START.sub(r"\1'", text)
    return f"'{text}" if text.startswith(("\t", "\r", "\n")) else text
