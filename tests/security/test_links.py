"""Every link, followed as each role: none leads to a refusal, or to nothing."""

import pytest

from retention.accounts.models import Role
from retention.audit.signals import checkpoint_failed
from retention.policies.models import Policy
from retention.policies.services import delete_policy
from tests.security.routes import WHY, ConsoleInUse
from tests.support.crawling import crawl, route_of
from tests.support.people import browser_of, person
from tests.support.work import approve, clean, policy


@pytest.fixture
def console(queue, operator, approver, admin):
    """With a policy that ran and is gone, and a message about a page that its admin may not open."""
    console = ConsoleInUse(queue, operator, approver, admin)
    gone = policy(operator, approver, table="dlq", queue="old", keep="40d")
    console.orphans = [gone.approval, clean(operator, gone)]
    approve(approver, delete_policy(operator, gone.pk, reason=WHY))
    assert not Policy.objects.filter(pk=gone.pk)
    checkpoint_failed.send(None, cause="The storage is full.")
    return console


def broken(visits):
    return [
        f"{visit.answer.status_code} {visit.address}, from {visit.found_on}"
        for visit in visits
        if visit.found_on and visit.answer.status_code >= 400
    ]


@pytest.mark.servers
@pytest.mark.parametrize("role", Role.values)
def test_no_link_leads_a_role_to_a_refusal(request, console, role):
    particular = [*console.requests, *console.orphans, console.run]
    # Some of these are error pages, whose own links must work too.
    starts = ["/", "/trace/?job_id=job-3", "/nowhere/", "/audit/", "/notifications/"]
    browser = browser_of(request.getfixturevalue(role))

    visits = list(crawl(browser, *starts, *(each.get_absolute_url() for each in particular)))

    assert broken(visits) == []
    assert {"holds:detail", "receipts:detail", "jobs:job"} <= {route_of(visit.address) for visit in visits}


def test_no_link_leads_an_account_with_no_role_to_a_refusal(db):
    visits = list(crawl(browser_of(person("newcomer")), "/", "/nowhere/"))

    assert broken(visits) == []
    assert "accounts:new_token" in {route_of(visit.address) for visit in visits}


def test_no_link_leads_a_stranger_to_a_refusal(db, client):
    assert broken(crawl(client, "/", "/nowhere/", "/accounts/link/follow/")) == []
