"""Paging through the DLQ or the archive, and reading one job.

A job's payload, tags and error text are handed out only by a reveal that is audited.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from typing import Any

from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import REVEAL_JOB, Subject
from retention.audit.recording import change, record, refusals
from retention.causes.fingerprint import Fingerprint, cause_of
from retention.causes.reads import with_causes
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.filters.meaning import as_meant, in_store
from retention.filters.validation import MAX_ID_LENGTH, PARTS, clean_filter
from retention.policies.outlook import Outlook, outlook_of
from retention.safeguards.models import Safeguards
from retention.store.chokaq import ERROR
from retention.store.connection import open_store
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.judging import Judge
from retention.store.rows import JobDetail, Position, Row, from_stamp
from retention.store.tables import Table

# Looking must never become a load on the queue. A filter that no index serves gives up after these.
PAGE_SECONDS = 5
COUNT_SECONDS = 10
# About as many of the archive's rows as a page counts without being asked to.
MOST_COUNTED = 250_000
_PERIODS = [timedelta(hours=hours) for hours in (0.25, 1, 6, 24, 24 * 7, 24 * 30, 24 * 91, 24 * 365)]

_CURSOR = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{7})\|(.{0,100})", re.ASCII | re.DOTALL)

# Of each column. A browser lays this much out at once, and a payload may be a thousand times longer.
MOST_CHARACTERS = 65_536
_STATEMENT_SECONDS = 15


@dataclass(frozen=True)
class RowPage:
    rows: list[Row]
    older: str  # the cursor of the next page, if there is one
    newer: str


def search_filter(parts: Mapping[str, Any], table: Table = Table.DLQ) -> Filter:
    """For looking only: here, unlike in a purge, naming no queue does mean all of them."""
    chosen = filter_from_fields({**parts, "all_queues": "queues" not in parts}, table, by_cause=True)
    return as_meant(chosen, in_store(table))


def filter_from_fields(
    parts: Mapping[str, Any], table: Table = Table.DLQ, *, by_cause: bool = False
) -> Filter:
    """Where each part is a field or a parameter of its own, an error is filed under that part."""
    try:
        return clean_filter(parts, table, by_cause=by_cause)
    except ValidationError as error:
        part, _colon, message = error.messages[0].partition(": ")
        if part not in PARTS:
            raise
        raise invalid(part, message) from None


@contextmanager
def looking(seconds: float) -> Iterator[JobStore]:
    """The job store, which also answers a filter by cause."""
    with open_store(time_limit=seconds) as store:
        yield with_causes(store)


def quick_to_count(store: JobStore, selection: Selection) -> Selection:
    """The selection, or of a large archive as long a period at its end as is cheap to count.

    Each period is counted only if the one before it promises few enough rows. Types do not enter into it:
    the archive has no index on them, so a count reads the rows of every type.
    """
    chosen = selection.filter
    if selection.table == Table.DLQ or chosen.ids or store.table_size(selection.table).rows <= MOST_COUNTED:
        return selection
    read = replace(chosen, types=())
    if not (newest := store.scan(Selection(selection.table, read), limit=1, newest_first=True)):
        return selection
    [oldest, *_rest] = store.scan(Selection(selection.table, read), limit=1) or newest
    # A row dated in the future must not be all that is counted.
    end = min(from_stamp(newest[0].at), timezone.now())
    whole = end - from_stamp(oldest.at)
    for period, longer in pairwise([*(each for each in _PERIODS if each < whole), whole]):
        start = (end - period).replace(second=0, microsecond=0)
        start = max(start, chosen.after or start)
        if (
            store.count(Selection(selection.table, replace(read, after=start))) * (longer / period)
            > MOST_COUNTED
        ):
            return replace(selection, filter=replace(chosen, after=start))
    return selection


def row_page(
    store: JobStore,
    selection: Selection,
    *,
    size: int,
    older: Position | None = None,
    newer: Position | None = None,
) -> RowPage:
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


class NoSuchJob(ObjectDoesNotExist):
    pass


@dataclass(frozen=True)
class Job:
    table: Table
    detail: JobDetail
    hidden: bool  # if so, the sensitive columns carry their lengths and no text
    cause: Fingerprint | None  # of a failed job

    @property
    def outlook(self) -> Outlook:
        return outlook_of(self.table, self.detail.row)


def read_job(actor: Actor, table: str, key: str) -> Job:
    require(actor, Role.VIEWER)
    return _read(table, key, hidden=Safeguards.current().sensitive_payloads)


def reveal_job(actor: Actor, table: str, key: str) -> Job:
    """The audit entry is committed before the text is handed over."""
    with refusals(actor, REVEAL_JOB, _subject(table, key[:MAX_ID_LENGTH])):
        require(actor, Role.PAYLOAD_READER)
        job = _read(table, key, hidden=False)
        subject = _subject(table, job.detail.row.key)
        with change(actor, REVEAL_JOB, subject):
            require(actor, Role.PAYLOAD_READER)
            record(actor, REVEAL_JOB, subject, details={"table": table, "queue": job.detail.row.queue})
    return job


def _read(table: str, key: str, *, hidden: bool) -> Job:
    if table not in (Table.ARCHIVE, Table.DLQ):
        raise NoSuchJob
    if not key.strip() or len(key) > MAX_ID_LENGTH or not is_storable(key):
        raise invalid(
            "id", _("Write a job's id, of at most %(limit)d characters.") % {"limit": MAX_ID_LENGTH}
        )
    with open_store(time_limit=_STATEMENT_SECONDS) as store:
        detail = store.job(Table(table), key, max_characters=0 if hidden else MOST_CHARACTERS)
        if detail is None:
            raise NoSuchJob
        # Not from the index, which may not have come to this job yet.
        judge: Judge[Fingerprint] = Judge(store, [ERROR], cause_of)
        causes = judge.rows(Table.DLQ, [detail.row]) if table == Table.DLQ else {}
    return Job(Table(table), detail, hidden, causes.get(detail.row))


def _subject(table: str, key: str) -> Subject:
    return Subject("job", f"{table}:{key}", key)
