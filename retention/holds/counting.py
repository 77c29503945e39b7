"""Counting the rows under a hold. We delete none of them, so a fall means that something else did.

The one exception is a restore's own hold, which does not stop an erasure.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.actions import HOLD_FELL
from retention.audit.recording import record, serialized
from retention.clocks.services import safe_now
from retention.core.actors import WORKER
from retention.core.times import not_within
from retention.filters.meaning import IDS_AT_ONCE
from retention.holds.checking import spelt_once
from retention.holds.coverage import filters_of
from retention.holds.models import Hold
from retention.notifications.outbox import notify
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.pin import check_pin
from retention.store.tables import Table

FIRST_COUNT_SECONDS = 2
_MOST_QUEUES = 100_000
_MOST_EXAMPLES = 20
_UNTIL_NEXT_COUNT = timedelta(days=2)  # a day, and as much again for a worker that is late

# Asks, with `hold`, how many of its rows erasures have deleted since its last count.
counting_erased = Signal()


def count_due_holds() -> None:
    stale = Q(counted_at=None) | not_within("counted_at", timedelta(days=1))
    if holds := list(Hold.objects.in_force().filter(stale)):
        with open_store(time_limit=300) as store:
            for hold in holds:
                count_hold(store, hold)


def count_hold(store: JobStore, hold: Hold) -> Hold:
    check_pin(store.identity())
    now = safe_now(store)
    covered = _count(store, hold, now)
    earlier, later = hold.covered_rows, covered
    staying_from = staying_rows = None
    if hold.is_of_a_restore and earlier and later < earlier:
        earlier -= sum(int(rows or 0) for _receiver, rows in counting_erased.send(Hold, hold=hold))
    if hold.younger_than:
        # Rows outgrow it every day, so only those are compared that cannot have done so since the last count.
        edge, staying_from = hold.filter_at(now).after, hold.filter_at(now + _UNTIL_NEXT_COUNT).after
        earlier, staying_rows = None, _count(store, hold, now, since=staying_from)
        if edge and hold.staying_from and edge <= hold.staying_from:
            earlier, later = hold.staying_rows, _count(store, hold, now, since=hold.staying_from)
    with serialized():
        last_counted, hold = hold.counted_at, Hold.objects.get(pk=hold.pk)
        if hold.counted_at and hold.counted_at != last_counted:  # a duplicate got here first
            return hold
        if earlier is not None and later < earlier and not hold.ended_at:
            hold.fell_by, hold.fell_at = earlier - later, timezone.now()
            record(WORKER, HOLD_FELL, hold.subject, before={"rows": earlier}, after={"rows": later})
            # Requeueing is what restored rows are for, so their fall is no news.
            if not hold.is_of_a_restore:
                _report_fall(hold, earlier, later)
        hold.covered_rows, hold.counted_at = covered, timezone.now()
        hold.staying_from, hold.staying_rows = staying_from, staying_rows
        hold.save(
            update_fields=["covered_rows", "counted_at", "fell_by", "fell_at", "staying_from", "staying_rows"]
        )
    return hold


def _count(store: JobStore, hold: Hold, now: datetime, *, since: datetime | None = None) -> int:
    parts = (replace(part, after=since or part.after) for part in filters_of(hold, now))
    return sum(store.count(Selection(Table(hold.table), part)) for part in parts)


def _report_fall(hold: Hold, earlier: int, covered: int) -> None:
    body = _(
        "The count fell from %(earlier)d to %(now)d. The rows were requeued, or removed by another tool."
    )
    if hold.younger_than:
        body += " " + _("Rows that have only grown too old for the hold are not in these figures.")
    notify(
        event="hold.fell",
        title=_("Hold %(id)s covers fewer rows") % {"id": hold.pk},
        body=body % {"earlier": earlier, "now": covered},
        path=hold.get_absolute_url(),
        people=holders(Role.OPERATOR),
    )


@dataclass(frozen=True)
class Contents:
    rows: int
    by_queue: list[tuple[str, int]]  # largest first; a queue that the hold names is listed even with no rows
    given: int  # ids, of which one that is kept in two spellings counts once
    unmatched: int  # ids that match no row
    unmatched_examples: list[str]


def with_first_count(hold: Hold) -> Hold:
    """Counts a new hold if the job store answers quickly. If not, the worker counts it later."""
    try:
        with open_store(time_limit=FIRST_COUNT_SECONDS, wait=False) as store:
            return count_hold(store, hold)
    except (StoreError, Conflict):
        return hold


def contents_of(store: JobStore, hold: Hold) -> Contents:
    names = {fold(queue): queue for queue in Filter.from_json(hold.conditions).queues}
    counts = dict.fromkeys(names, 0)
    given: list[str] = []
    missing: list[str] = []
    for part in filters_of(hold, safe_now(store), most_ids=IDS_AT_ONCE):
        selection = Selection(Table(hold.table), part)
        if part.ids:
            rows = store.scan(selection, limit=2 * IDS_AT_ONCE, committed=True)
            found = {fold(row.key) for row in rows}
            given += part.ids
            missing += [key for key in part.ids if fold(key) not in found]
            groups = [(row.queue, 1) for row in rows]
        else:
            groups = [
                (each.queue or "", each.rows) for each in store.summarize(selection, ["queue"], _MOST_QUEUES)
            ]
        for queue, size in groups:
            names.setdefault(key := fold(queue), queue)
            counts[key] = counts.get(key, 0) + size
    by_queue = sorted(((names[key], size) for key, size in counts.items()), key=lambda pair: -pair[1])
    missing = spelt_once(missing)
    return Contents(
        sum(counts.values()), by_queue, len(spelt_once(given)), len(missing), missing[:_MOST_EXAMPLES]
    )
