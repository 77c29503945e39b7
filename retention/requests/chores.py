from datetime import datetime, timedelta

from approvals import services
from approvals.models import Request
from retention.accounts.models import RoleGrant
from retention.audit.recording import serialized
from retention.clocks.chores import correction
from retention.clocks.services import agreed_now
from retention.core.times import TOLERANCE, bring_back
from retention.requests.notices import warn_of_expiry
from retention.worker.chores import chore

chore(every=timedelta(minutes=5))(warn_of_expiry)


@chore(every=timedelta(minutes=1))
def expire_due() -> None:
    services.expire_due(agreed_now())


@correction
def correct_requests(now: datetime) -> None:
    if Request.objects.filter(submitted_at__gt=now + TOLERANCE).exists():
        with serialized():
            bring_back(Request.objects.all(), "submitted_at", to=now)
            services.apply_shorter_expiry()
    bring_back(Request.objects.all(), "created_at", "closed_at", to=now)
    # Which came first is no longer known, so such a role cannot decide such a request.
    bring_back(RoleGrant.objects.all(), "granted_at", to=now + timedelta(milliseconds=1))
