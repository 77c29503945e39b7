"""Holds that end by themselves. Their time ends them; this only warns beforehand and records it."""

from datetime import UTC, datetime, timedelta

from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.actions import HOLD_LAPSED
from retention.audit.recording import record, serialized
from retention.clocks.services import earliest_now
from retention.core.actors import WORKER
from retention.holds.models import OF_A_RESTORE, Hold, HoldQuerySet
from retention.holds.services import filter_summary, time_terms
from retention.notifications.outbox import notify

# Long enough to span a weekend and leave a working day.
NOTICE = timedelta(days=4)


def ending_soon() -> HoldQuerySet:
    """Not a restore's: its week was announced, and ending is what it is for."""
    return Hold.objects.in_force().filter(~OF_A_RESTORE, lapses_at__lte=earliest_now() + NOTICE)


def warn_of_endings() -> None:
    body = _(
        "It ends at %(time)s. After that, policies and purges can delete its rows, and their exports can be "
        "removed. To keep them longer, place another hold."
    )
    for hold in ending_soon():
        _tell(hold, "hold.ending", _("Hold %(id)s ends soon"), body)


def record_lapses() -> None:
    unrecorded = Hold.objects.filter(released_at=None, lapse_recorded=False, lapses_at__lte=earliest_now())
    body = _("It ended at %(time)s, as was set when it was placed. Policies and purges can delete its rows.")
    for hold in unrecorded.order_by("lapses_at"):
        with serialized():
            if not unrecorded.filter(pk=hold.pk).update(lapse_recorded=True):
                continue
            terms = {"table": hold.table, "filter": filter_summary(hold), **time_terms(hold)}
            record(WORKER, HOLD_LAPSED, hold.subject, before=terms | {"until": _end_of(hold).isoformat()})
            if not hold.is_of_a_restore:
                _tell(hold, "hold.ended", _("Hold %(id)s has ended"), body)


def _end_of(hold: Hold) -> datetime:
    assert hold.lapses_at
    return hold.lapses_at.astimezone(UTC)


def _tell(hold: Hold, event: str, title: str, body: str) -> None:
    notify(
        event=event,
        title=title % {"id": hold.pk},
        body=body % {"time": f"{_end_of(hold):%Y-%m-%d %H:%M} UTC"},
        path=hold.get_absolute_url(),
        people=holders(Role.OPERATOR),
        once=f"{event}:{hold.pk}",
    )
