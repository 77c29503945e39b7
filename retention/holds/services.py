"""Placing and releasing holds. One operator places one; release needs a second person."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework import serializers

from approvals.errors import Conflict
from approvals.models import Request
from approvals.services import open_request
from approvals.stored import Stored
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import PLACE_HOLD, RELEASE_HOLD, Subject
from retention.audit.recording import change, record, refusals
from retention.core.actors import Actor
from retention.core.bulk import insert_many
from retention.core.errors import invalid
from retention.core.periods import clean_period
from retention.filters.meaning import as_meant_for_keeping
from retention.filters.validation import MomentWithZone, abridged, clean_filter
from retention.holds.models import HeldId, Hold
from retention.store.filters import Filter, fold
from retention.store.tables import Table

# Each is a clause of every delete, and SQL Server takes 2,100 parameters. Holds on ids do not count.
MAX_FILTER_HOLDS = 250


@dataclass(frozen=True)
class ReleaseTerms(Stored):
    hold: int
    table: str
    filter: dict[str, Any]  # abridged
    id_count: int


def clean_hold(table: str, filter: object) -> Filter:
    if table not in (Table.ARCHIVE, Table.DLQ):
        raise invalid("table", _("Write archive or dlq."))
    return as_meant_for_keeping(clean_filter(filter, Table(table)), Table(table))


def clean_younger_than(text: object) -> str:
    with _filed_under("younger_than"):
        return "" if text is None else clean_period(text)


def clean_until(given: object) -> datetime | None:
    with _filed_under("until"):
        try:
            return check_still_to_come(None if given is None else MomentWithZone().to_internal_value(given))
        except serializers.ValidationError:
            raise ValidationError(_("Write a time with its offset, such as 2026-01-31T00:00:00Z.")) from None


def check_still_to_come(until: datetime | None) -> datetime | None:
    if until and until <= timezone.now():
        raise ValidationError(_("This time has passed, so the hold would keep nothing. Write a later one."))
    return until


@contextmanager
def _filed_under(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise invalid(field, error.messages[0]) from None


def place_hold(
    actor: Actor,
    *,
    table: str,
    filter: object,
    reason: str,
    younger_than: object = None,
    until: object = None,
) -> Hold:
    """With `younger_than`, a period, it covers only rows below that age. At `until` it ends by itself."""
    with refusals(actor, PLACE_HOLD, Subject("hold")):
        require(actor, Role.OPERATOR)
        chosen = clean_hold(table, filter)  # before the lock, since it may ask the job store
    with change(actor, PLACE_HOLD, Subject("hold")):
        require(actor, Role.OPERATOR)
        reason = clean_note(reason, "reason")
        period, lapses_at = clean_younger_than(younger_than), clean_until(until)
        if (
            not chosen.ids
            and Hold.objects.in_force().filter(table=table, id_count=0).count() >= MAX_FILTER_HOLDS
        ):
            message = _("This table has %(limit)d holds by filter already. Hold ids instead, or release one.")
            raise Conflict(message % {"limit": MAX_FILTER_HOLDS}, "too_many_holds")
        return create_hold(actor, table, chosen, reason, younger_than=period, lapses_at=lapses_at)


def create_hold(
    actor: Actor,
    table: str,
    chosen: Filter,
    reason: str,
    *,
    younger_than: str = "",
    lapses_at: datetime | None = None,
    thread: str = "",
) -> Hold:
    """For callers that have checked permission and hold the console's lock."""
    hold = Hold.objects.create(
        table=table,
        conditions=replace(chosen, ids=()).as_json(),
        reason=reason,
        placed_by=actor.user,
        younger_than=younger_than,
        lapses_at=lapses_at,
    )
    add_ids(hold, chosen.ids)
    after = {"table": str(table), "filter": abridged(chosen), **time_terms(hold)}
    hold.entry_id = record(
        actor, PLACE_HOLD, replace(hold.subject, thread=thread), after=after, reason=reason
    ).id
    hold.save()
    return hold


def time_terms(hold: Hold) -> dict[str, str]:
    """For the history. A restore's hold has no fixed end, since each batch puts it off."""
    until = hold.lapses_at.isoformat() if hold.lapses_at and not hold.is_of_a_restore else ""
    terms = {"younger_than": hold.younger_than, "until": until}
    return {name: value for name, value in terms.items() if value}


def add_ids(hold: Hold, keys: Iterable[str]) -> None:
    pk = hold.pk
    rows = [(pk, key, fold(key)) for key in keys]
    insert_many(HeldId, ("hold_id", "key", "folded_key"), rows)
    hold.id_count += len(rows)
    hold.save(update_fields=["id_count"])


def filter_summary(hold: Hold, *, most_ids: int = 20) -> dict[str, Any]:
    """The hold's filter in the form of `abridged`."""
    keys = tuple(hold.ids.order_by("pk").values_list("key", flat=True)[:most_ids]) if hold.id_count else ()
    summary = replace(Filter.from_json(hold.conditions), ids=keys).as_json()
    return summary | ({"id_count": hold.id_count} if hold.id_count > len(keys) else {})


def request_release(actor: Actor, hold_id: int, *, reason: str) -> Request:
    with change(actor, RELEASE_HOLD, Subject("hold", hold_id)):
        require(actor, Role.OPERATOR)
        hold = Hold.objects.get(pk=hold_id)
        check_in_force(hold)
        terms = ReleaseTerms(hold.pk, hold.table, filter_summary(hold), hold.id_count)
        return open_request(actor, kind="hold_release", terms=terms.as_json(), reason=reason)


def check_in_force(hold: Hold) -> None:
    if hold.ended_at:
        raise Conflict(_("This hold has ended already."), "hold_ended")


def release(actor: Actor, hold: Hold, request: Request) -> None:
    """Only for an approved request, inside its transaction."""
    hold.released_at, hold.release = timezone.now(), request
    hold.save(update_fields=["released_at", "release"])
    record(
        actor,
        RELEASE_HOLD,
        replace(hold.subject, thread=f"request:{request.pk}"),
        before={"table": hold.table, "filter": filter_summary(hold), **time_terms(hold)},
        reason=request.reason,
    )
