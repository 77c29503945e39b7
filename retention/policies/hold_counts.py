"""Counting the rows under each hold. We delete none of them, so a fall means something else did."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.recording import record, serialized
from retention.core.actors import WORKER
from retention.core.times import not_within
from retention.notifications.outbox import notify
from retention.policies.audit_actions import HOLD_FELL
from retention.policies.coverage import filters_of
from retention.policies.models import Hold
from retention.policies.pin import check_pin
from retention.store.connection import open_store
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.tables import Table


def count_due_holds() -> None:
    stale = Q(counted_at=None) | not_within("counted_at", timedelta(days=1))
    if holds := list(Hold.objects.in_force().filter(stale)):
        with open_store(time_limit=300) as store:
            for hold in holds:
                count_hold(store, hold)


def count_hold(store: JobStore, hold: Hold) -> Hold:
    check_pin(store.identity())
    covered = sum(store.count(Selection(Table(hold.table), part)) for part in filters_of(hold))
    with serialized():
        hold = Hold.objects.get(pk=hold.pk)
        earlier, now = hold.covered_rows, timezone.now()
        if earlier is not None and covered < earlier and not hold.ended_at:
            hold.fell_by, hold.fell_at = earlier - covered, now
            record(WORKER, HOLD_FELL, hold.subject, before={"rows": earlier}, after={"rows": covered})
            # Requeueing is what restored rows are for, so their fall is no news.
            if hold.lapses_at is None:
                _report_fall(hold, earlier, covered)
        hold.covered_rows, hold.counted_at = covered, now
        hold.save(update_fields=["covered_rows", "counted_at", "fell_by", "fell_at"])
    return hold


def _report_fall(hold: Hold, earlier: int, covered: int) -> None:
    body = _(
        "The count fell from %(earlier)d to %(now)d. The rows were requeued, or removed by another tool."
    )
    notify(
        event="hold.fell",
        title=_("Hold %(id)s covers fewer rows") % {"id": hold.pk},
        body=body % {"earlier": earlier, "now": covered},
        path=hold.get_absolute_url(),
        people=holders(Role.OPERATOR),
    )
