from datetime import datetime, timedelta

from approvals import services
from approvals.models import OPEN_STATES, Request
from retention.accounts.models import RoleGrant
from retention.audit.recording import serialized
from retention.clocks.chores import correction
from retention.clocks.services import agreed_now
from retention.core.times import TOLERANCE, bring_back
from retention.requests.notices import warn_of_expiry
from retention.requests.receivers import checking
from retention.worker.chores import chore

chore(every=timedelta(minutes=5))(warn_of_expiry)


@chore(every=timedelta(minutes=1))
def expire_due() -> None:
    services.expire_due(agreed_now())


@chore(every=timedelta(minutes=1))
def reconcile() -> None:
    """For what no audited change announces, such as an upgrade or a restore that adds to a hold."""
    # The lock is taken for one at a time, so that a run's next batch does not wait for them all.
    for pk in list(Request.objects.filter(state__in=OPEN_STATES).order_by("pk").values_list("pk", flat=True)):
        with checking(pk):
            services.reconcile(pk)


@correction
def correct_requests(now: datetime) -> None:
    if Request.objects.filter(submitted_at__gt=now + TOLERANCE).exists():
        with serialized():
            bring_back(Request.objects.all(), "submitted_at", to=now)
            services.apply_shorter_expiry()
    bring_back(Request.objects.all(), "created_at", "closed_at", to=now)
    # Which came first is no longer known, so such a role cannot decide such a request.
    bring_back(RoleGrant.objects.all(), "granted_at", to=now + timedelta(milliseconds=1))
