from datetime import timedelta

import pytest
from django.urls import reverse

from approvals.kinds import warnings_of
from retention.holds.services import place_hold
from tests.policies.pages import words
from tests.support.people import api_of, browser_of
from tests.support.work import pending_purge, policy, set_safeguards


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
