"""Noticing a new cause, or a fixed one that fails again, and telling the operators once."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.causes.listing import Listed, lag_now
from retention.causes.models import Mark, RootCause
from retention.causes.reads import rows_in
from retention.causes.summaries import NEW_FOR, Summary, Trend, overview
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.core.times import TOLERANCE
from retention.notifications.models import Message
from retention.notifications.outbox import in_installation_language, notify
from retention.store.errors import StoreError
from retention.store.filters import Filter, Selection
from retention.store.rows import from_stamp, to_stamp
from retention.store.tables import Table

# More than arrive between two turns of the worker, unless something is badly wrong.
FAR_BEHIND = 5000
# A bad release may bring a cause a minute. Past this, they wait and share a message.
MESSAGES_AN_HOUR = 4
_IDS_NAMED = 10
_COUNT_SECONDS = 30
_EVENT = "cause.news"


def current_news() -> list[Listed]:
    """What needs an operator's look: the returned causes, and then the new ones that have no mark."""
    is_new = Q(was_new=True, mark="", began_at__gt=to_stamp(timezone.now() - NEW_FOR))
    records = list(RootCause.objects.filter(is_new | Q(returned_at__isnull=False)))
    summaries = {each.id: each for each in overview().causes} if records else {}
    listed = (Listed(record, summaries.get(record.pk)) for record in records)
    return sorted(
        (each for each in listed if each.is_news),
        key=lambda each: (not each.record.returned_at, -each.row_count, each.record.pk),
    )


def look_for_news(summaries: Sequence[Summary]) -> None:
    new, suspects = _unnoticed(summaries), _fixed_and_seen_since(summaries)
    if (new or suspects) and _is_far_behind():
        return
    for part in chunks(new, PARAMETERS_PER_QUERY):
        unnoticed = RootCause.objects.filter(pk__in=part, was_new=False)
        unnoticed.filter(mark="").update(was_new=True, to_announce=True)
        unnoticed.update(was_new=True)
    for cause in suspects:
        _check_for_return(cause)
    _announce()


def _unnoticed(summaries: Sequence[Summary]) -> list[str]:
    new = (each.id for each in summaries if each.trend == Trend.NEW)
    unnoticed = RootCause.objects.filter(was_new=False).values_list("pk", flat=True)
    return [pk for part in chunks(new, PARAMETERS_PER_QUERY) for pk in unnoticed.filter(pk__in=part)]


def _fixed_and_seen_since(summaries: Sequence[Summary]) -> list[RootCause]:
    last_seen = {each.id: each.last_seen for each in summaries}
    fixed = RootCause.objects.filter(mark=Mark.FIXED, returned_at=None)
    return [
        each for each in fixed if each.marked_at and last_seen.get(each.pk, "") >= to_stamp(each.marked_at)
    ]


def _is_far_behind() -> bool:
    try:
        return lag_now(_COUNT_SECONDS).unindexed > FAR_BEHIND
    except StoreError:
        return True


def _check_for_return(cause: RootCause) -> None:
    # A row that a wrong clock dated next year says nothing of the fix.
    since = Filter(causes=(cause.pk,), after=cause.marked_at, before=timezone.now() + TOLERANCE)
    if first := next(rows_in(Selection(Table.DLQ, since)), None):
        as_read = RootCause.objects.filter(pk=cause.pk, marked_at=cause.marked_at, returned_at=None)
        as_read.update(returned_at=from_stamp(first[0].at), to_announce=True)


def _announce() -> None:
    waiting = RootCause.objects.filter(to_announce=True)
    if not waiting.exists():
        return
    now = timezone.now()
    lately = Message.objects.filter(event=_EVENT, created_at__gt=now - timedelta(hours=1))
    if lately.count() >= MESSAGES_AN_HOUR:
        return
    with transaction.atomic(), in_installation_language():
        # The update claims each, against another worker and against an operator who marks it now.
        causes = [
            each for each in waiting.order_by("pk") if waiting.filter(pk=each.pk).update(to_announce=False)
        ]
        if causes:
            title, body = _words(causes)
            path = reverse("jobs:dlq") if causes[1:] else causes[0].get_absolute_url()
            notify(event=_EVENT, title=title, body=body, path=path, people=holders(Role.OPERATOR))


def _words(causes: Sequence[RootCause]) -> tuple[str, str]:
    """Ids only, since a message can imitate a label."""
    returned = [each.pk for each in causes if each.returned_at]
    new = [each.pk for each in causes if not each.returned_at]
    if causes[1:]:
        title = ngettext(
            "%(count)d cause of failures needs a look",
            "%(count)d causes of failures need a look",
            len(causes),
        ) % {"count": len(causes)}
    else:
        title = (
            _("A fixed cause of failures has returned") if returned else _("Jobs are failing for a new cause")
        )
    lines = [
        sentence % {"ids": ", ".join(ids[:_IDS_NAMED]) + (", …" if ids[_IDS_NAMED:] else "")}
        for sentence, ids in ((_("Returned: %(ids)s"), returned), (_("New: %(ids)s"), new))
        if ids
    ]
    return title, "\n".join(lines)
