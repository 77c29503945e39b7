from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from approvals import decisions
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.runs.models import Run
from tests.requests.pages import state_of
from tests.support.people import api_of, browser_of, person
from tests.support.work import approve, set_safeguards

LIST = "/api/v1/requests/"


def send(actor, request, action, **body):
    return api_of(actor).post(f"{LIST}{request.pk}/{action}/", body)


def refusal(response):
    return response.status_code, response.json()["code"]


def test_a_purge_from_preparing_to_its_run(queue, operator, approver):
    queue.add("dlq", 3)
    queue.add("dlq", 2, age=timedelta(days=1))
    request = request_purge(operator, filter={"queues": ["mail"]}, reason="Fixed upstream")
    api, url = api_of(approver), f"{LIST}{request.pk}/"
    shown = api.get(url).json()
    assert (shown["kind"], shown["state"]) == ("purge", "preparing")
    assert [shown[name] for name in ("digest", "row_count", "left_out", "run")] == [None] * 4
    assert refusal(send(approver, request, "approve", digest="x")) == (409, "preparing")

    prepare(request.pk)
    shown = api.get(url).json()
    assert (shown["row_count"], shown["left_out"], shown["run"]) == (3, {"held": 0, "too_young": 2}, None)

    done = send(approver, request, "approve", digest=shown["digest"], comment="Checked")
    assert (done.status_code, done.json()["state"], done.json()["run"]) == (
        200,
        "approved",
        Run.objects.get().pk,
    )
    assert [(vote["approver"], vote["comment"]) for vote in done.json()["approvals"]] == [
        ("approver", "Checked")
    ]


def test_other_kinds_have_no_counts(ask, viewer):
    shown = api_of(viewer).get(f"{LIST}{ask(warnings=['Odd'], confirmation='I asked.').pk}/").json()
    assert (shown["row_count"], shown["left_out"], shown["run"]) == (None, None, None)
    assert (shown["warnings"], shown["confirmation"], shown["approvals_required"]) == (["Odd"], "I asked.", 1)


def test_not_you(ask, viewer, approver):
    both = person("both", "operator", "approver", is_superuser=True)
    request = ask(by=both)
    digest = decisions.digest(request)
    for action in ("approve", "reject"):
        assert refusal(send(both, request, action, digest=digest)) == (403, "own_request")
        assert refusal(send(viewer, request, action, digest=digest)) == (403, "missing_role")
    assert refusal(send(approver, request, "cancel")) == (403, "not_requester")
    assert refusal(send(viewer, request, "comments", comment="Hello")) == (403, "missing_role")
    assert state_of(request) == "pending"


@pytest.mark.parametrize("route", ["", "1/", "1/approve/", "1/reject/", "1/cancel/", "1/comments/"])
def test_only_a_token_opens_it(ask, approver, route):
    ask()
    for client in (APIClient(), browser_of(approver)):
        assert client.get(LIST + route).status_code == client.post(LIST + route).status_code == 401


def test_not_now(ask, operator, approver):
    request, late = ask(), ask()
    seen = decisions.digest(request)
    set_safeguards(operator, minimum_dlq_days=45)
    assert refusal(send(approver, request, "approve", digest=seen)) == (409, "stale_digest")
    assert send(approver, request, "reject", digest=seen).json()["state"] == "rejected"
    assert refusal(send(operator, request, "cancel")) == (409, "already_decided")
    with time_machine.travel(late.expires_at + timedelta(seconds=1)):
        assert api_of(operator).get(f"{LIST}{late.pk}/").json()["state"] == "expired"
        assert refusal(send(approver, late, "approve", digest=decisions.digest(late))) == (409, "expired")


def test_cancelling_needs_no_body(ask, operator):
    assert api_of(operator).post(f"{LIST}{ask().pk}/cancel/").json()["state"] == "cancelled"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "digest"),
        ({"digest": None}, "digest"),
        ({"digest": ["x"]}, "digest"),
        ({"digets": "x"}, "digets"),
        ({"digest": "x", "comment": "a\x00"}, "comment"),
        ({"digest": "x", "comment": "x" * 2001}, "comment"),
    ],
)
def test_a_bad_body_names_its_field(ask, approver, body, field):
    response = send(approver, ask(), "approve", **body)
    assert (response.status_code, list(response.json())) == (400, [field])


def test_filters_and_paging(ask, approver, viewer):
    first, second, third = ask(), ask(), ask()
    approve(approver, second)
    api = api_of(viewer)
    page = api.get(f"{LIST}?state=pending&limit=1").json()
    rest = api.get(page["next"]).json()
    assert [row["id"] for row in page["results"] + rest["results"]] == [third.pk, first.pk]
    assert rest["next"] is None and api.get(f"{LIST}?kind=purge").json()["results"] == []


@pytest.mark.parametrize(
    "query", ["state=nope", "state=", "kind=nope", "status=pending", "state=%00", "cursor=x"]
)
def test_a_bad_filter_names_its_field(viewer, query):
    response = api_of(viewer).get(f"{LIST}?{query}")
    assert (response.status_code, list(response.json())) == (400, [query.partition("=")[0]])


def test_the_list_has_a_fixed_number_of_queries(ask, operator, approver, second_approver):
    set_safeguards(operator, approvals_required=2)
    api, counts = api_of(approver), []
    api.get(LIST)
    for more in (1, 6):
        for _ in range(more):
            approve(approver, ask())
        with CaptureQueriesContext(connection) as queries:
            assert api.get(LIST).json()["results"]
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_comments(ask, approver, viewer):
    request = ask()
    made = send(approver, request, "comments", comment="Which queue?")
    assert (made.status_code, made.json()["author"], made.json()["comment"]) == (
        201,
        "approver",
        "Which queue?",
    )
    assert api_of(viewer).get(f"{LIST}{request.pk}/comments/").json() == {
        "results": [made.json()],
        "next": None,
    }


@pytest.mark.parametrize("number", ["404", "9" * 30])
def test_no_such_request(approver, number):
    api = api_of(approver)
    assert (
        refusal(api.get(f"{LIST}{number}/"))
        == refusal(api.post(f"{LIST}{number}/reject/"))
        == (404, "not_found")
    )
