"""Real threads, each with its own connection. `make races` puts the console database on PostgreSQL."""

from functools import partial

import pytest

from approvals.models import Request
from approvals.services import cancel
from retention.erasures import services
from retention.erasures.matching import Wanted
from retention.erasures.models import Certificate, Erasure
from retention.erasures.work import work_on_erasures
from retention.runs.models import FrozenRow, Run
from retention.worker.pulse import unhurried
from tests.security.test_races import race
from tests.support.erasures import ANNA, carry_out, erase, payload, pending_erasure, started_erasure
from tests.support.work import approve, finish

pytestmark = [pytest.mark.races, pytest.mark.django_db(transaction=True)]

worker = partial(work_on_erasures, unhurried)


@pytest.fixture(autouse=True)
def hers(queue):
    return queue.add("dlq", 3, payload=payload())


def test_three_workers_do_each_step_once(eraser, approver):
    request = services.request_erasure(eraser, match=[Wanted(ANNA)], reference="DSR-17", reason="Asked")
    race(worker, worker, worker)
    assert Erasure.objects.get().found["dlq"] == 3
    approve(approver, request)
    race(worker, worker, worker)
    assert FrozenRow.objects.count() == 3
    finish(Run.objects.get())
    race(worker, worker, worker)
    assert (Erasure.objects.get().state, Certificate.objects.count()) == ("succeeded", 1)


def test_a_cancel_meets_the_first_scan(eraser):
    request = services.request_erasure(eraser, match=[Wanted(ANNA)], reference="DSR-17", reason="Asked")
    assert race(worker, partial(cancel, eraser, request.pk)) == ["done", "done"]
    assert Erasure.objects.values_list("state", "sealed").get() == ("cancelled", None)


def test_a_cancel_meets_the_start(queue, eraser, approver):
    erasure = pending_erasure(eraser)
    approve(approver, erasure.request)
    assert race(worker, partial(services.cancel, approver, erasure.pk)) == ["done", "done"]
    assert (carry_out(erasure).state, queue.count("dlq")) == ("cancelled", 3)


def test_a_cancel_meets_the_end(eraser, approver):
    erasure = started_erasure(eraser, approver)
    finish(Run.objects.get())
    _, answer = race(worker, partial(services.cancel, approver, erasure.pk))
    assert carry_out(erasure).state == {"done": "cancelled", "wrong_state": "succeeded"}[answer]
    assert Certificate.objects.count() == 1


def test_two_people_resume_it(hers, queue, operator, eraser, approver):
    queue.refer_to("dlq", hers)
    erasure = erase(eraser, approver)
    answers = race(*(partial(services.resume, who, erasure.pk) for who in (operator, eraser)))
    assert sorted(answers) == ["done", "wrong_state"]


def test_asking_again_meets_the_approval(hers, eraser, approver):
    erasure = pending_erasure(eraser)
    again = partial(services.request_again, eraser, erasure.pk, also_except=hers[:1])
    assert race(again, partial(approve, approver, erasure.request)).count("done") == 1
    assert sorted(Request.objects.values_list("state", flat=True)) in (
        ["approved"],
        ["cancelled", "preparing"],
    )
