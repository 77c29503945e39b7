"""Exporting, planning and putting a set through the API, as an operator and as a pipeline."""

from datetime import timedelta

import pytest
import yaml
from django.urls import reverse

from approvals import decisions
from approvals.kinds import kind_of
from approvals.models import Request
from retention.accounts import access
from retention.accounts.models import User
from retention.accounts.service_accounts import add_owners, create_service_account
from retention.audit.models import Entry
from retention.core.actors import SHELL, Actor, Channel
from retention.core.errors import Forbidden
from retention.policies.models import Policy
from retention.policies.services import change_policy, is_approved
from retention.policy_sets import services
from retention.policy_sets.files import as_yaml, read_file
from retention.requests.review import waiting_for
from tests.support.interleaving import Crash
from tests.support.people import api_of, browser_of, person
from tests.support.reading import look, words
from tests.support.work import approve, clean, policy, set_safeguards

URL = "/api/v1/policy-set/"
ARCHIVE = {"table": "archive", "keep": "90d", "schedule": "0 2 * * *"}
BILLING = {"table": "archive", "queue": "billing", "keep": "1y", "export": True, "export_keep": "7y"}
DLQ = {"table": "dlq", "keep": "60d"}
CANCELLED = {"table": "dlq", "failure_reason": "Cancelled", "keep": "7d", "waive_minimum": True}


def put(actor, *policies, reason="From git"):
    return api_of(actor).put(URL, {"policies": policies, "reason": reason})


def asked(actor, *policies):
    answer = put(actor, *policies)
    assert answer.status_code == 202, answer.json()
    return Request.objects.get(pk=answer.json()["id"])


def in_force(actor):
    return api_of(actor).get(URL).json()["policies"]


def state_of(request):
    return Request.objects.get(pk=request.pk).state


@pytest.fixture
def pipeline(queue, operator):
    return Actor(Channel.API, create_service_account(SHELL, name="deploy", owners=["operator"]))


def test_a_set_waits_whole_for_one_approval_and_then_is_the_authority(queue, pipeline, operator, approver):
    queue.add("dlq", id="old", age=timedelta(days=70))
    queue.add("dlq", id="young", age=timedelta(days=40))
    request = asked(pipeline, CANCELLED, DLQ, BILLING, ARCHIVE)
    shown = api_of(pipeline).get(f"/api/v1/requests/{request.pk}/").json()

    assert not Policy.objects.exists()
    assert shown["kind"] == "policy_set" and "1 policy waives the minimum" in shown["warnings"]
    approve(approver, request)
    assert in_force(pipeline) == [ARCHIVE, BILLING, DLQ, CANCELLED]
    assert [is_approved(each) and each.approval_id for each in Policy.objects.filter(table="dlq")] == [
        request.pk
    ] * 2
    assert Policy.objects.get(waive_minimum=True).waived_days == 30
    assert clean(operator, Policy.objects.get(table="dlq", failure_reason=None)).deleted == 1


def test_putting_back_the_export_changes_nothing_and_others_keep_their_standing(pipeline, operator, approver):
    policy(operator, **ARCHIVE)
    policy(operator, approver, **DLQ, queue="no", schedule="0 3 * * *")
    api, before = api_of(pipeline), list(Policy.objects.values())
    exported, entries = api.get(URL, HTTP_ACCEPT="application/yaml"), Entry.objects.count()
    again = api.put(URL, exported.content, content_type="application/yaml")

    assert exported["Content-Type"].startswith("application/yaml")
    assert yaml.safe_load(exported.content) == api.get(URL).json()
    assert (again.status_code, again.json()["unchanged"], Entry.objects.count()) == (200, 2, entries)
    respelt = [each | {"queue": "NO "} if "queue" in each else each for each in in_force(pipeline)]
    assert put(pipeline, *respelt, {"table": "metrics", "keep": "30d"}, reason="").status_code == 200
    assert list(Policy.objects.exclude(table="metrics").values()) == before
    assert (Entry.objects.count(), Entry.objects.latest("id").actor) == (entries + 1, "deploy")


def test_what_needs_approval(operator, approver, viewer):
    off = {"table": "metrics", "keep": "30d", "enabled": False}
    approve(approver, asked(operator, ARCHIVE, BILLING, DLQ, off))
    api, entries = api_of(viewer), Entry.objects.count()

    def plan(**changed):
        entries = {"archive": ARCHIVE, "billing": BILLING, "dlq": DLQ, "off": off} | changed
        return api.post(f"{URL}plan/", {"policies": list(filter(None, entries.values()))}).json()

    for needed, changed in [
        (False, {"archive": ARCHIVE | {"keep": "100d", "schedule": None}, "dlq": DLQ | {"keep": "61d"}}),
        (False, {"dlq": DLQ | {"enabled": False}, "billing": BILLING | {"export_keep": "8y"}}),
        (False, {"new": {"table": "archive", "queue": "mail", "keep": "91d"}}),
        (True, {"new": {"table": "archive", "queue": "mail", "keep": "89d"}}),
        (True, {"new": {"table": "archive", "queue": "billing", "type": "Ping", "keep": "2y"}}),
        (True, {"new": {"table": "dlq", "queue": "mail", "keep": "forever"}}),
        (True, {"archive": ARCHIVE | {"keep": "89d"}}),
        (True, {"billing": BILLING | {"export_keep": "6y"}}),
        (True, {"dlq": DLQ | {"keep": "59d"}}),
        (True, {"off": off | {"keep": "29d"}}),
        (True, {"off": off | {"enabled": True}}),
        (True, {"off": None}),
    ]:
        assert plan(**changed)["needs_approval"] is needed, changed
    assert plan(archive=ARCHIVE | {"keep": "89d"}, new=CANCELLED)["warnings"] == [
        "1 policy waives the minimum",
        "Archive: some rows go sooner, or leave a shorter copy",
        "DLQ, reason Cancelled: jobs stay 7 days instead of 60 days, which is under the minimum",
    ]
    found = plan(off=None, archive={"table": "archive", "keep": "90d"}, new=CANCELLED)
    assert (found["create"], found["remove"], found["unchanged"]) == ([CANCELLED], [off], 2)
    assert found["change"] == [{"before": ARCHIVE, "after": {"table": "archive", "keep": "90d"}}]
    assert Entry.objects.count() == entries


def test_nothing_is_applied_if_any_part_fails(operator, monkeypatch):
    refused = put(operator, ARCHIVE, BILLING | {"keep": "soon"})
    assert refused.status_code == 400 and "entry 2, keep" in refused.json()["policies"][0]
    assert list(put(operator, ARCHIVE, DLQ, reason="").json()) == ["reason"]
    apply_terms = services.apply_terms

    def fail_at_the_second(*args, **options):
        if Policy.objects.exists():
            raise Crash
        apply_terms(*args, **options)

    monkeypatch.setattr(services, "apply_terms", fail_at_the_second)
    with pytest.raises(Crash):
        services.put_set(
            operator, read_file(as_yaml({"policies": [ARCHIVE, BILLING]}).encode(), as_json=False)
        )

    assert not Policy.objects.exists() and not Request.objects.exists()


def test_an_empty_list_removes_all_by_approval_and_an_empty_body_is_refused(operator, approver):
    policy(operator)
    api = api_of(operator)

    assert "empty" in api.put(URL, b"", content_type="application/yaml").json()["body"][0]
    answer = api.put(f"{URL}?reason=Moving", b"policies: []", content_type="application/x-yaml").json()
    assert (answer["reason"], answer["warnings"]) == ("Moving", ["Removes every policy"])
    approve(approver, Request.objects.get())
    assert not Policy.objects.exists()


def test_it_goes_stale_when_any_policy_or_its_minimum_changes(operator, approver):
    metrics = policy(operator, table="metrics")
    request = asked(operator, *in_force(operator), DLQ)
    change_policy(operator, metrics.pk, terms={"schedule": "0 4 * * *"})
    assert state_of(request) == "cancelled"

    request = asked(operator, *in_force(operator), CANCELLED)
    set_safeguards(operator, minimum_dlq_days=31)
    assert state_of(request) == "cancelled"


def test_a_pipeline_has_one_request_and_it_is_for_its_latest_set(pipeline, operator, approver):
    first, entries = asked(pipeline, DLQ), Entry.objects.count()

    assert asked(pipeline, DLQ) == first and Entry.objects.count() == entries
    assert put(operator, DLQ).json()["code"] == "already_requested"
    theirs, second = asked(operator, CANCELLED), asked(pipeline, DLQ, ARCHIVE)
    assert put(pipeline, {"table": "dlq"}).status_code == 400
    assert (state_of(first), state_of(second)) == ("cancelled", "pending")
    assert put(pipeline).status_code == 200  # the commit was reverted
    assert (state_of(second), state_of(theirs)) == ("cancelled", "pending")


def test_no_owner_decides_for_it(pipeline, operator, approver):
    late, other = person("late", "approver"), person("other", "approver")
    set_safeguards(operator, approvals_required=2)
    add_owners(SHELL, user_id=pipeline.user.pk, owners=["approver"])
    User.objects.filter(pk=approver.user.pk).update(username="renamed")
    request = asked(pipeline, DLQ)

    with pytest.raises(Forbidden, match="owner of deploy"):
        approve(approver, request)
    assert (waiting_for(approver), waiting_for(other)) == ([], [request])
    assert decisions.awaited(request) == [late.user, other.user]
    approve(late, request)
    add_owners(SHELL, user_id=pipeline.user.pk, owners=["late"])
    assert approve(other, request).state == "pending"
    assert "late now owns the account that asked" in words(look(other, request))
    assert asked(pipeline, DLQ) == request
    third = person("third", "viewer")
    access.grant_roles(SHELL, user_id=third.user.pk, roles=["approver"])
    again = asked(pipeline, DLQ)  # now that enough people could approve a new one
    approve(third, again)
    assert (state_of(request), approve(other, again).state) == ("cancelled", "approved")


def test_a_lapsed_waiver_comes_back_only_by_approval(operator, approver):
    approve(approver, asked(operator, CANCELLED))
    set_safeguards(operator, minimum_dlq_days=40)
    rescheduled = CANCELLED | {"schedule": "0 1 * * *"}

    assert put(operator, rescheduled).status_code == 200
    approve(approver, asked(operator, rescheduled, DLQ))
    assert Policy.objects.get(waive_minimum=True).waived_days is None
    request = asked(operator, CANCELLED, DLQ | {"keep": "50d"})
    assert "7 days instead of 40 days" in kind_of(request).warnings(request)[1]
    approve(approver, request)
    assert Policy.objects.get(waive_minimum=True).waived_days == 40


def test_deactivating_it_cancels_its_request(pipeline, admin):
    request = asked(pipeline, DLQ)
    access.deactivate(admin, user_id=pipeline.user.pk)

    assert state_of(request) == "cancelled"


def test_a_new_policy_that_matches_no_row_is_pointed_out(queue, operator, take_store_down):
    queue.add("archive", queue="Billing")
    misspelt = {**BILLING, "queue": "billing, invoices"}
    body = {"policies": [ARCHIVE, BILLING, misspelt]}

    assert api_of(operator).post(f"{URL}plan/", body).json()["unmatched"] == [misspelt]
    take_store_down()
    assert api_of(operator).post(f"{URL}plan/", body).json()["unmatched"] is None


def test_the_approver_and_the_history_are_told_what_is_odd_in_a_set(queue, operator, approver):
    request = asked(operator, CANCELLED, {**BILLING, "queue": "biling"})

    exposure = browser_of(approver).get(reverse("policy_sets:exposure", args=[request.pk]))

    assert "Check their spelling Archive, queue biling" in words(exposure)
    assert Entry.objects.get(action="request.open").details["warnings"] == ["waive_minimum"]
