"""Paging through the DLQ, newest first. A page costs the same wherever it lies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from retention.core.errors import invalid
from retention.policies.filter_input import PARTS, clean_filter
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.rows import Position, Row
from retention.store.stamps import from_stamp
from retention.store.tables import Table

# Looking must never become a load on the queue. A filter that no index serves gives up after these.
PAGE_SECONDS = 5
COUNT_SECONDS = 10

_CURSOR = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{7})\|(.{0,100})", re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class RowPage:
    rows: list[Row]
    older: str  # the cursor of the next page, if there is one
    newer: str


def search_filter(parts: Mapping[str, Any], table: Table = Table.DLQ) -> Filter:
    """For looking only: here, unlike in a purge, naming no queue does mean all of them."""
    return filter_from_fields({**parts, "all_queues": "queues" not in parts}, table)


def filter_from_fields(parts: Mapping[str, Any], table: Table = Table.DLQ) -> Filter:
    """Where each part is a field or a parameter of its own, an error is filed under that part."""
    try:
        return clean_filter(parts, table)
    except ValidationError as error:
        part, _colon, message = error.messages[0].partition(": ")
        if part not in PARTS:
            raise
        raise invalid(part, message) from None


def dlq_page(
    store: JobStore,
    chosen: Filter,
    *,
    size: int,
    older: Position | None = None,
    newer: Position | None = None,
) -> RowPage:
    selection = Selection(Table.DLQ, chosen)
    if newer:
        above = store.scan(selection, after=newer, limit=size + 1)
        if len(above) > size:
            rows = above[:size][::-1]
            return RowPage(rows, older=_cursor(rows[-1]), newer=_cursor(rows[0]))
        older = None  # going back has reached the top, so show a full first page
    rows = store.scan(selection, after=older, limit=size + 1, newest_first=True)
    return RowPage(
        rows[:size],
        older=_cursor(rows[size - 1]) if len(rows) > size else "",
        newer=_cursor(rows[0]) if older and rows else "",
    )


def position_of(cursor: str | None) -> Position | None:
    if not cursor:
        return None
    try:
        if match := _CURSOR.fullmatch(cursor):
            from_stamp(match[1])
            return Position(match[1], match[2])
    except ValueError:
        pass
    raise invalid("cursor", _("This is not a place in the list. Start again from its first page."))


def _cursor(row: Row) -> str:
    return f"{row.at}|{row.key}"
