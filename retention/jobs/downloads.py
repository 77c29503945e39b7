"""A filter's jobs as a file: a table for a spreadsheet, or their ids alone.

Only what the list shows is read. That leaves out the sensitive columns, and those that name a person.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.causes.reads import causes_of, lag
from retention.core import shares, spreadsheets
from retention.core.actors import Actor
from retention.filters.id_lists import OWN_COLUMNS, as_text
from retention.jobs.services import COUNT_SECONDS, looking
from retention.store.chokaq import reason_name
from retention.store.filters import Selection
from retention.store.rows import Row
from retention.store.tables import Table

ROWS_AT_ONCE = 10_000
# Longer than any id, so the reader of id lists refuses a file that ends with it.
BROKE_OFF = (
    b"INCOMPLETE: this download broke off before its end and some jobs are missing. Download it again.\n"
)


def download_rows(actor: Actor, selection: Selection) -> StreamingHttpResponse:
    require(actor, Role.VIEWER)
    name = f"{selection.table}-{timezone.now():%Y%m%d-%H%M%S}.csv"
    return _with_lag(_file(_csv(selection), name, spreadsheets.CONTENT_TYPE), selection)


def download_ids(actor: Actor, selection: Selection) -> StreamingHttpResponse:
    require(actor, Role.VIEWER)
    pages = ([row.key for row in rows] for rows in _pages(selection))
    return _with_lag(ids_file(pages, f"{selection.table}-{timezone.now():%Y%m%d-%H%M%S}"), selection)


def ids_file(pages: Iterable[Sequence[str]], name: str) -> StreamingHttpResponse:
    """One id a line, as `name`-ids.txt."""
    chunks = (f"{as_text(keys)}\n".encode() for keys in pages if keys)
    return _file(chunks, f"{name}-ids.txt", "text/plain; charset=utf-8")


def _pages(selection: Selection) -> Iterator[list[Row]]:
    """Newest first. No connection stays open while a slow reader takes a page."""
    last: list[Row] = []
    while not last or len(last) == ROWS_AT_ONCE:
        with looking(COUNT_SECONDS) as store:
            after = last[-1].position if last else None
            rows = store.scan(selection, after=after, limit=ROWS_AT_ONCE, newest_first=True, committed=True)
        # If the index of causes has lost the row at which a page ended, it repeats those of the same time.
        given = set(last)
        yield [row for row in rows if row not in given]
        if not (last := rows):
            return


def _csv(selection: Selection) -> Iterator[bytes]:
    is_dlq = selection.table == Table.DLQ
    heading = spreadsheets.heading([*OWN_COLUMNS, *(("failure_reason", "cause") if is_dlq else ())])
    for rows in _pages(selection):
        causes = causes_of(rows) if is_dlq else {}
        yield heading + spreadsheets.rows(
            [row.key, row.queue, row.type, f"{row.at[:10]}T{row.at[11:26]}Z"]
            + ([] if row.reason is None else [reason_name(row.reason), causes.get(row.key)])
            for row in rows
        )
        heading = b""


def _file(chunks: Iterator[bytes], name: str, content_type: str) -> StreamingHttpResponse:
    shares.DOWNLOADS.take()
    first = next(chunks, b"")  # now, while a failure can still be an error page
    return StreamingHttpResponse(
        _never_quietly_short(chain([first], chunks)),
        content_type=content_type,
        headers={"Content-Disposition": content_disposition_header(True, name), "Cache-Control": "no-store"},
    )


def _never_quietly_short(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The error cuts the connection. A proxy may hide that, so the file's last line says it too."""
    try:
        yield from chunks
    except Exception:
        yield BROKE_OFF
        raise


def _with_lag(response: StreamingHttpResponse, selection: Selection) -> StreamingHttpResponse:
    if selection.filter.causes:
        with looking(COUNT_SECONDS) as store:
            response["Unindexed-Rows"] = lag(store).unindexed
    return response
