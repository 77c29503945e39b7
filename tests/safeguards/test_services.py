from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import timezone

from approvals.errors import Conflict
from approvals.models import Request
from retention.safeguards.models import Safeguards
from retention.safeguards.services import change_safeguards, values_of
from tests.support.people import person
from tests.support.work import approve, set_safeguards

LOOSER = {
    "minimum_dlq_days": 29,
    "request_expiry_hours": 73,
    "unapproved_rows_per_day": 1,
    "sensitive_payloads": False,
    "export_required": False,
    "export_keep_days": 364,
    "minimum_archive_days": 6,
}


@pytest.mark.parametrize(("name", "value"), LOOSER.items())
def test_loosening_waits_for_a_second_person_and_tightening_does_not(operator, approver, name, value):
    default = getattr(Safeguards(), name)
    request = change_safeguards(operator, values={name: value}, reason="Agreed")
    assert getattr(Safeguards.current(), name) == default

    approve(approver, request)
    assert getattr(Safeguards.current(), name) == value
    assert Safeguards.current().answers[name]["request"] == request.pk

    assert getattr(change_safeguards(operator, values={name: default}), name) == default


def test_a_mixed_change_is_a_request_as_a_whole(operator):
    values = {"minimum_dlq_days": 90, "export_required": False}
    assert isinstance(change_safeguards(operator, values=values, reason="Trade"), Request)
    assert values_of(Safeguards.current()) == values_of(Safeguards())


def test_a_quorum_must_be_reachable_and_lowering_it_takes_that_quorum(operator, approver):
    with pytest.raises(ValidationError, match="Grant the approver role"):
        set_safeguards(operator, approvals_required=2)
    second = person("second", "approver")
    set_safeguards(operator, approvals_required=2)

    request = change_safeguards(operator, values={"approvals_required": 1}, reason="Too slow")

    assert approve(approver, request).state == "pending"
    assert approve(second, request).state == "approved"


def test_a_request_whose_before_no_longer_matches_is_stale(operator, approver):
    request = change_safeguards(operator, values={"minimum_dlq_days": 20}, reason="Agreed")
    set_safeguards(operator, minimum_dlq_days=60)
    with pytest.raises(Conflict, match="out of date"):
        approve(approver, request)


def test_expiry_needs_no_worker_and_a_shorter_one_reaches_pending_requests(operator, approver):
    request = change_safeguards(operator, values={"minimum_dlq_days": 20}, reason="Agreed")
    set_safeguards(operator, request_expiry_hours=2)
    with time_machine.travel(timezone.now() + timedelta(hours=3)), pytest.raises(Conflict, match="expired"):
        approve(approver, request)
    assert Request.objects.get().state == "expired"


def test_keeping_a_default_is_recorded_and_voids_no_vote(operator):
    safeguards = change_safeguards(operator, values={"minimum_dlq_days": 30})
    assert (safeguards.answers["minimum_dlq_days"]["by"], safeguards.revision) == ("operator", 0)


@pytest.mark.parametrize(
    "values",
    [
        {"approvals_required": 0},
        {"approvals_required": 4},
        {"minimum_dlq_days": -1},
        {"minimum_dlq_days": True},
        {"export_keep_days": 0},
        {"export_required": 0},
        {"revision": 9},
    ],
)
def test_a_bad_value_names_its_field(operator, values):
    with pytest.raises(ValidationError) as refusal:
        change_safeguards(operator, values=values, reason="Try")
    assert list(refusal.value.message_dict) == list(values)
