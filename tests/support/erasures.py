"""Taking an erasure through the real services, with this process as the worker."""

from django.utils import timezone

from retention.erasures.matching import Wanted
from retention.erasures.models import WORKING_STAGES, Erasure
from retention.erasures.services import request_erasure
from retention.erasures.work import work_on_erasures
from retention.worker.pulse import unhurried
from tests.support.work import approve, finish

ANNA = "anna.berg@example.com"


def payload(email=ANNA):
    return f'{{"to":"{email}"}}'


def one_turn(erasure, has_time=unhurried):
    """It is woken early if it is waiting."""
    Erasure.objects.filter(pk=erasure.pk).update(wake_at=timezone.now())
    work_on_erasures(has_time)
    return Erasure.objects.get(pk=erasure.pk)


def pending_erasure(eraser, *match, reference="DSR-17", reason="The customer asked", **options):
    """`eraser` is an operator who is also a payload reader. Each of `match` is a value, or a Wanted."""
    wanted = [Wanted(each) if isinstance(each, str) else each for each in match or [ANNA]]
    return one_turn(request_erasure(eraser, match=wanted, reference=reference, reason=reason, **options))


def started_erasure(eraser, approver, *match, **options):
    """Approved, and with its runs queued."""
    erasure = pending_erasure(eraser, *match, **options)
    approve(approver, erasure.request)
    return one_turn(erasure)


def carry_out(erasure):
    for _ in range(20):
        if (erasure := one_turn(erasure)).stage not in WORKING_STAGES:
            return erasure
        for run in erasure.latest_runs():
            finish(run)
    raise AssertionError(f"erasure {erasure.pk} is still {erasure.stage}: {erasure.problem}")


def erase(eraser, approver, *match, **options):
    erasure = pending_erasure(eraser, *match, **options)
    approve(approver, erasure.request)
    return carry_out(erasure)
