from datetime import timedelta

import pytest
import time_machine
from django.test import Client

from approvals import decisions
from retention.audit.models import Entry
from retention.holds.services import place_hold, request_release
from tests.requests.pages import carried_by, digest_on, press, state_of
from tests.support.people import browser_of, person
from tests.support.reading import look, words
from tests.support.work import policy, set_safeguards


def test_an_approver_approves_what_the_page_showed(ask, kind, approver):
    request = ask()
    response = press(
        approver, request, "approve", digest=digest_on(look(approver, request)), comment="Checked"
    )
    assert response.url == request.get_absolute_url()
    assert (state_of(request), kind.carried_out) == ("approved", [request.pk])
    text = words(look(approver, request))
    assert "approver approved it" in text and "Checked" in text and "It has all its approvals" in text


def test_the_requester_cannot_approve_with_every_right(ask):
    both = person("both", "operator", "approver", "admin", is_superuser=True)
    request = ask(by=both)
    page = look(both, request)
    assert "You made this request" in words(page) and "/approve/" not in page.text
    assert press(both, request, "approve", digest=decisions.digest(request)).status_code == 403
    assert state_of(request) == "pending"


@pytest.mark.parametrize("button", ["approve", "reject", "cancel", "comment"])
def test_a_viewer_is_refused_and_it_is_audited(ask, viewer, button):
    request = ask(confirmation="I asked.")
    response = press(viewer, request, button, digest=decisions.digest(request), comment="Mine")
    assert response.status_code == 403 and 'role="alert" tabindex' in response.text
    assert state_of(request) == "pending" and not request.comments.exists()
    assert Entry.objects.filter(outcome="refused", action=f"request.{button}").count() == 1


@pytest.mark.parametrize("route", ["", "approve/", "reject/", "cancel/", "comment/", "prepared/"])
def test_a_stranger_is_sent_to_sign_in(ask, route):
    request = ask()
    assert "/login/" in Client().post(request.get_absolute_url() + route).url
    assert state_of(request) == "pending"


@pytest.mark.parametrize("button", ["approve", "reject", "cancel", "comment"])
def test_a_get_changes_nothing(ask, approver, button):
    request = ask()
    response = browser_of(approver).get(
        f"{request.get_absolute_url()}{button}/", {"digest": decisions.digest(request)}
    )
    assert response.url == request.get_absolute_url() and state_of(request) == "pending"


def test_approving_needs_the_tick_and_rejecting_does_not(ask, approver):
    first, second = ask(confirmation="I asked them myself."), ask(confirmation="I asked them myself.")
    digest = digest_on(look(approver, first))
    refused = press(approver, first, "approve", digest=digest, comment="Keep my note")
    assert refused.status_code == 400 and state_of(first) == "pending"
    assert "Tick this to approve" in words(refused) and "Keep my note" in words(refused)
    press(approver, first, "approve", digest=digest, confirmed="on")
    press(approver, second, "reject", comment="Too soon")
    assert (state_of(first), state_of(second)) == ("approved", "rejected")


def test_an_approval_without_a_digest_is_refused(ask, approver):
    request = ask()
    response = press(approver, request, "approve")
    assert response.status_code == 400 and "Send the digest" in words(response)
    assert state_of(request) == "pending"


def test_a_page_opened_before_the_safeguards_changed_must_be_read_again(ask, operator, approver):
    request = ask()
    seen = digest_on(look(approver, request))
    set_safeguards(operator, minimum_dlq_days=45)
    refused = press(approver, request, "approve", digest=seen)
    assert refused.status_code == 409 and "Review the request again" in words(refused)
    assert state_of(request) == "pending"
    press(approver, request, "approve", digest=digest_on(refused))
    assert state_of(request) == "approved"


def test_expiry_needs_no_worker(ask, approver):
    request = ask()
    digest = digest_on(look(approver, request))
    with time_machine.travel(request.expires_at + timedelta(seconds=1)):
        refused = press(approver, request, "approve", digest=digest)
    assert refused.status_code == 409 and state_of(request) == "expired"
    assert "This request has expired" in words(refused) and "Copy into a new request" in words(refused)


def test_a_quorum_of_two(ask, operator, approver, second_approver):
    set_safeguards(operator, approvals_required=2)
    request = ask()
    press(approver, request, "approve", digest=decisions.digest(request))
    text = words(look(approver, request))
    assert "1 of 2 approvals" in text and "Can approve second_approver" in text
    assert "You have approved this already" in text
    assert press(approver, request, "approve", digest=decisions.digest(request)).status_code == 409
    press(second_approver, request, "approve", digest=decisions.digest(request))
    assert state_of(request) == "approved"


def test_a_voided_vote_is_explained(ask, operator, approver, second_approver):
    set_safeguards(operator, approvals_required=2)
    request = ask()
    press(approver, request, "approve", digest=decisions.digest(request))
    set_safeguards(operator, minimum_dlq_days=45)
    text = words(look(operator, request))
    assert "0 of 2 approvals" in text and "no longer counts" in text


def test_only_the_requester_cancels(ask, operator, approver):
    request = ask()
    assert "Cancel the request" not in words(look(approver, request))
    assert press(approver, request, "cancel").status_code == 403
    assert "Cancel the request" in words(look(operator, request))
    press(operator, request, "cancel")
    assert "operator cancelled it" in words(look(approver, request))
    assert press(operator, request, "cancel").status_code == 409


def test_comments(ask, approver, viewer):
    request = ask()
    assert press(approver, request, "comment", comment="Which <b>queue</b>?").status_code == 302
    page = look(viewer, request)
    assert "Which &lt;b&gt;queue&lt;/b&gt;?" in page.text and "Add a comment" not in words(page)
    for bad in ("  ", "x" * 2001):
        assert press(approver, request, "comment", comment=bad).status_code == 400
    assert request.comments.count() == 1


def test_a_rejection_heads_the_page(ask, operator, approver):
    request = ask()
    press(approver, request, "reject", comment="<b>Billing</b> needs these")
    text = words(look(operator, request))
    assert text.index("approver rejected it <b>Billing</b> needs these") < text.index("operator asked")


@pytest.mark.parametrize("button", ["approve", "reject"])
def test_what_was_typed_survives_a_decision_by_another(ask, approver, second_approver, button):
    request = ask()
    seen = carried_by(look(approver, request))
    press(second_approver, request, "reject")
    late = press(approver, request, button, comment="My findings", **seen)
    assert late.status_code == 409 and "My findings</textarea>" in late.text


def test_a_release_is_shown_again_if_a_policy_came_to_expose_its_rows(queue, operator, approver):
    hold = place_hold(operator, table="archive", filter={"queues": ["mail"]}, reason="Litigation")
    request = request_release(operator, hold.pk, reason="Settled")
    seen = carried_by(look(approver, request))
    policy(operator, keep="30d")
    again = press(approver, request, "approve", **seen)
    assert "Changed while this page was open" in words(again) and state_of(request) == "pending"
    press(approver, request, "approve", **carried_by(again))
    assert state_of(request) == "approved"
