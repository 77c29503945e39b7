"""Asking for a purge. The worker then freezes its rows, and only then can anyone approve it."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

from django.core.exceptions import ValidationError
from django.db.models import Count
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.canonical import digest_of
from approvals.host import Event
from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import REQUEST_ACTIONS, Subject
from retention.audit.recording import refusals, serialized
from retention.causes.reads import Lag, lag, rows_in, with_causes
from retention.clocks.services import safe_now
from retention.core.actors import Actor
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.core.errors import invalid
from retention.filters.meaning import as_meant, in_store
from retention.filters.validation import abridged, clean_filter
from retention.policies.previews import unheld_by_queue
from retention.policies.weighing import unheld_bytes
from retention.purges.causes import Breakdown, expected_breakdown
from retention.purges.early import early_in_store
from retention.purges.models import Preparation
from retention.purges.overlaps import live_purges
from retention.runs.models import FrozenRow, RowSet
from retention.runs.terms import PurgeTerms
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.pin import check_pin
from retention.store.rows import Row, from_stamp, to_stamp
from retention.store.tables import Table
from retention.worker.queue import Task, enqueue

_IDS_IN_TERMS = 100
# The longer an approval waits, the less its approver knew of the day on which it is used.
MOST_DAYS_AHEAD = 30


def request_purge(
    actor: Actor,
    *,
    filter: object,
    reason: str,
    waive_minimum: bool = False,
    skip_export: bool = False,
    not_before: datetime | None = None,
    most_unapproved: int | None = None,
) -> Request:
    """With more rows than `most_unapproved`, it waits for approval whatever the daily allowance."""
    waivers = {"waive_minimum": waive_minimum, "skip_export": skip_export}
    with refusals(actor, REQUEST_ACTIONS[Event.OPEN], Subject("request", label="(purge)")):
        require(actor, Role.OPERATOR)
        chosen = clean_filter(filter, Table.DLQ, by_cause=True)
        clean_note(reason, "reason")
        if unclear := [name for name, value in waivers.items() if not isinstance(value, bool)]:
            raise ValidationError({name: _("Write true or false.") for name in unclear})
        chosen = as_meant(chosen, in_store(Table.DLQ))
        with open_store(time_limit=15) as store:
            identity, clocks = store.identity(), (store.now(), timezone.now())
        check_pin(identity)
        check_not_before(not_before, now=min(clocks))
        start = not_before.astimezone(UTC).isoformat() if not_before else None
        shown, digest = abridged(chosen, most_ids=_IDS_IN_TERMS), digest_of(chosen.as_json())
        terms = PurgeTerms(asdict(identity), shown, digest, waive_minimum, skip_export, start).as_json()
        with serialized():
            require(actor, Role.OPERATOR)
            request = open_request(actor, kind="purge", terms=terms, reason=reason, preparing=True)
            # Even a waived purge stops at the present, or freezing would chase jobs that are still failing.
            cutoff = (
                max(clocks) if waive_minimum else min(clocks) - Safeguards.current().minimum_for(Table.DLQ)
            )
            Preparation.objects.create(
                rowset=RowSet.objects.create(table=Table.DLQ, request=request, traced=True),
                filter=chosen.as_json(),
                cutoff=to_stamp(cutoff),
                most_unapproved=most_unapproved,
                byte_count=0,
            )
            enqueue(Task.FREEZE_PURGE, request.pk)
    return request


def check_not_before(not_before: datetime | None, *, now: datetime) -> None:
    if not_before and not_before <= now:
        message = _(
            "This time has passed. Choose a later one, or give none to start as soon as it is approved."
        )
        raise invalid("not_before", message)
    if not_before and not_before > now + timedelta(days=MOST_DAYS_AHEAD):
        raise invalid(
            "not_before", _("Choose a time at most %(days)d days ahead.") % {"days": MOST_DAYS_AHEAD}
        )


@dataclass(frozen=True)
class Estimate:
    row_count: int
    byte_count: int | None
    held: int
    too_young: int
    younger_than_policy: int  # of `row_count`
    export_keep: str | None  # the longest that their policies promise
    causes: Breakdown
    lag: Lag | None  # of the index of causes, if the counts rest on it

    @property
    def without_a_cause(self) -> int:
        """Of `row_count`, those that are still to be indexed."""
        return max(self.row_count - self.causes.row_count, 0)


def estimate(store: JobStore, chosen: Filter, *, waive_minimum: bool) -> Estimate:
    store = with_causes(store)
    if waive_minimum:
        cutoff, too_young = None, 0
    else:
        youngest = safe_now(store) - Safeguards.current().minimum_for(Table.DLQ)
        young = replace(chosen, after=max(chosen.after or youngest, youngest))
        cutoff, too_young = to_stamp(youngest), store.count(Selection(Table.DLQ, young))
    selection = Selection(Table.DLQ, chosen, cutoff)
    by_queue, held = unheld_by_queue(store, selection)
    early, export_keep = early_in_store(store, selection, safe_now(store))
    byte_count = unheld_bytes(store, selection, by_queue)
    row_count, causes = sum(rows for _, rows in by_queue), expected_breakdown(store, selection)
    behind = lag(store) if chosen.causes else None
    return Estimate(row_count, byte_count, held, too_young, early, export_keep, causes, behind)


def overlapping(chosen: Filter) -> list[tuple[Request, int]]:
    """The pending and running purges that have frozen rows which match, each with how many."""
    requests = live_purges().select_related("requester", "rowset", "run").order_by("pk")
    return [(request, rows) for request in requests if (rows := _frozen_matches(request, chosen))]


def _frozen_matches(request: Request, chosen: Filter) -> int:
    if _is_plainly_apart(request, chosen):
        return 0
    if chosen.causes:
        return _frozen_matches_by_cause(request, chosen)
    rows = FrozenRow.objects.filter(rowset_id=request.rowset.pk)
    if chosen.after:
        rows = rows.filter(at__gte=to_stamp(chosen.after))
    if chosen.before:
        rows = rows.filter(at__lt=to_stamp(chosen.before))
    parts = [rows.filter(folded_key__in=keys) for keys in chunks(map(fold, chosen.ids), PARAMETERS_PER_QUERY)]
    # The three engines fold names differently, so they only count, and the filter itself compares.
    names = replace(chosen, ids=(), after=None, before=None)
    return sum(
        count
        for part in parts or [rows]
        for queue, type, reason, count in part.values_list("queue", "type", "reason").annotate(Count("seq"))
        if names.matches(Row("", "", queue, type, reason))
    )


def _frozen_matches_by_cause(request: Request, chosen: Filter) -> int:
    """Frozen rows do not carry their cause, so the index is read where the findings do not settle it."""
    if (found := request.findings.get("causes")) and len(found["listed"]) == found["count"]:
        shared = sum(each["rows"] for each in found["listed"] if each["id"] in chosen.causes)
        if not shared or chosen == Filter(causes=chosen.causes):
            return shared
    rows = FrozenRow.objects.filter(rowset_id=request.rowset.pk)
    keys = (fold(row.key) for row, _cause in rows_in(Selection(Table.DLQ, chosen)))
    return sum(rows.filter(folded_key__in=part).count() for part in chunks(keys, PARAMETERS_PER_QUERY))


def _is_plainly_apart(request: Request, chosen: Filter) -> bool:
    """Spares reading what may be millions of frozen rows."""
    found = request.findings
    theirs = {fold(each["queue"]) for each in found["queues"]}
    return bool(
        (chosen.queues and theirs.isdisjoint(map(fold, chosen.queues)))
        or (chosen.after and chosen.after > from_stamp(found["newest"]))
        or (chosen.before and chosen.before <= from_stamp(found["oldest"]))
    )
