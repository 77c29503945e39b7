"""Taking requests and runs through the real services, with this process as the worker."""

import pytest
from django.utils import timezone

from approvals import decisions, services
from approvals.models import Request
from retention.exports.removal import clear_files
from retention.exports.strays import clear_discarded_files
from retention.policies.models import Policy
from retention.policies.services import create_policy
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.runs.tasks import work
from retention.safeguards.services import change_safeguards
from tests.support.interleaving import Crash

ALL_QUEUES = {"all_queues": True}


def approve(approver, request):
    request = Request.objects.get(pk=request.pk)
    return services.approve(approver, request.pk, digest=decisions.digest(request))


def pending_purge(operator, filter=ALL_QUEUES, reason="Fixed upstream", **waivers):
    request = request_purge(operator, filter=filter, reason=reason, **waivers)
    prepare(request.pk)
    return Request.objects.get(pk=request.pk)


def approved_purge(operator, approver, filter=ALL_QUEUES, **options):
    """The queued run."""
    return Run.objects.get(request=approve(approver, pending_purge(operator, filter, **options)))


def policy(operator, approver=None, *, table="archive", keep="30d", **terms):
    """A policy in effect. One for the DLQ needs the approver."""
    made = create_policy(operator, terms={"table": table, "keep": keep, **terms}, reason="Agreed retention")
    if isinstance(made, Request):
        approve(approver, made)
        return Policy.objects.latest("pk")
    return made


def set_safeguards(operator, approver=None, **values):
    result = change_safeguards(operator, values=values, reason="Agreed by the team")
    if isinstance(result, Request):
        approve(approver, result)


def one_slice(run, seconds=60):
    """With no seconds, one step. The run is woken early if it is waiting."""
    Run.objects.filter(pk=run.pk).update(wake_at=timezone.now())
    work(run.pk, seconds)
    return Run.objects.get(pk=run.pk)


def finish(run):
    for _ in range(60):
        if not (run := one_slice(run)).is_active:
            return run
    raise AssertionError(f"run {run.pk} is still {run.state}: {run.cause} {run.cause_detail}")


def clean(operator, policy, **options):
    return finish(start_cleanup(operator, policy.pk, **options))


def crash(run):
    """Work until the test's `Crash`, and let the dead worker's lease lapse."""
    with pytest.raises(Crash):
        one_slice(run)
    Run.objects.filter(pk=run.pk).update(lease_until=timezone.now())
    return Run.objects.get(pk=run.pk)


def tidy_up():
    """The chores that remove the files which the console knows."""
    clear_discarded_files()
    clear_files()
