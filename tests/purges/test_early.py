from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from approvals.kinds import warnings_of
from retention.exports.models import Export
from retention.exports.removal import kept_until
from retention.holds.services import place_hold
from retention.policies.services import delete_policy
from tests.policies.pages import words
from tests.support.people import api_of, browser_of
from tests.support.work import approve, approved_purge, finish, pending_purge, policy, set_safeguards


@pytest.mark.large
def test_both_people_are_told_of_rows_that_their_policies_would_keep(any_queue, operator, approver):
    for count, queue, days in ((1, "mail", 100), (2, "MAIL", 60), (4, "billing", 999), (8, "other", 60)):
        any_queue.add("dlq", count, queue=queue, age=timedelta(days=days))
    place_hold(operator, table="dlq", filter={"ids": any_queue.add("dlq", 3)}, reason="Evidence")
    policy(operator, approver, table="dlq", queue="mail", keep="90d")
    policy(operator, approver, table="dlq", queue="billing", keep="forever")

    form = browser_of(operator).post(reverse("purges:preview"), {"all_queues": "on"})
    request = pending_purge(operator)

    assert "6 of these jobs are younger than their policies keep them." in words(form)
    said = "6 jobs are younger than their policies keep them"
    assert api_of(approver).get(f"/api/v1/requests/{request.pk}/").json()["warnings"] == [said]
    assert said in words(browser_of(approver).get(request.get_absolute_url()))

    policy(operator, approver, table="dlq", queue="other", keep="7y")
    assert warnings_of([request])[request.pk] == ["14 jobs are younger than their policies keep them"]


def test_the_daily_allowance_still_covers_such_rows(queue, operator, approver):
    queue.add("dlq", 2)
    policy(operator, approver, table="dlq", keep="90d")
    set_safeguards(operator, approver, unapproved_rows_per_day=5)
    assert pending_purge(operator).state == "approved"


def test_the_requester_cannot_take_the_warning_away(queue, operator, approver):
    queue.add("dlq", 3)
    default = policy(operator, approver, table="dlq", keep="7y")
    request = pending_purge(operator)

    delete_policy(operator, default.pk)

    [said] = warnings_of([request])[request.pk]
    assert said.startswith("3 jobs were younger than their policies kept them")


@pytest.mark.parametrize("required", [True, False])
def test_a_purge_leaves_the_copy_that_a_policy_promised(queue, operator, approver, required):
    queue.add("dlq", 2, queue="billing")
    queue.add("dlq", 2, queue="mail")
    policy(operator, approver, table="dlq", queue="billing", keep="90d", export_keep="7y")
    set_safeguards(operator, approver, export_required=required)
    in_seven_years = timezone.now() + timedelta(days=2557)

    form = browser_of(operator).post(reverse("purges:preview"), {"all_queues": "on"})
    mail = finish(approved_purge(operator, approver, filter={"queues": ["mail"]}))
    request = pending_purge(operator)
    page = words(browser_of(approver).get(request.get_absolute_url()))
    billing = finish(approve(approver, request).run)

    assert str(in_seven_years.year) in words(form) and str(in_seven_years.year) in page
    assert kept_until(Export.objects.get(run_id=billing.pk)) >= in_seven_years
    others = Export.objects.filter(run_id=mail.pk)
    assert [kept_until(each) < in_seven_years for each in others] == [True] * required


def test_skipping_the_export_waives_that_promise(queue, operator, approver):
    queue.add("dlq", 2)
    policy(operator, approver, table="dlq", keep="90d", export_keep="7y")
    set_safeguards(operator, approver, export_required=False)

    assert finish(approved_purge(operator, approver, skip_export=True)).deleted == 2
    assert not Export.objects.exists()
