"""However much is sent, a refusal is short. What people really bring still fits."""

import json
import tracemalloc
import uuid

import pytest

from retention.accounts.models import Role
from retention.audit.models import Entry
from retention.holds.models import Hold
from tests.security.permissions import RULES
from tests.security.routes import ConsoleInUse, all_routes
from tests.support.people import api_of, browser_of, person
from tests.support.reading import form_values

SHORT = 20_000
HOLD = {"table": "dlq", "reason": "Evidence"}


@pytest.fixture
def everything(db):
    return person("everything", *Role.values)


def send(api, path, text, method="POST"):
    return api.generic(method, path, text, "application/json")


@pytest.mark.large
def test_every_route_refuses_in_few_words(queue, operator, approver, admin, everything):
    console, api = ConsoleInUse(queue, operator, approver, admin), api_of(everything)
    bodies = [
        json.dumps({f"field{number}": 0 for number in range(5000)}),
        json.dumps({"x" * 100_000: 0}),
        '{"reason": "Why", "filter": ' + "[" * 1000 + "]" * 1000 + "}",
    ]
    refusing = set()
    for route in all_routes():
        for method in ("POST", "PATCH"):
            if route.is_api and (route.name, method) in RULES:
                for body in bodies:
                    answer = send(api, console.address(route, everything.user), body, method)
                    assert answer.status_code < 500, route.name
                    assert len(answer.content) < SHORT, route.name
                    refusing |= {route.name} if answer.status_code == 400 else set()

    assert len(refusing) > 15


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(lambda: json.dumps({f"{n:x}": 0 for n in range(500_000)}), id="unknown fields"),
        pytest.param(lambda: '{"filter": [' + "{}," * 2_000_000 + "{}]}", id="small objects"),
    ],
)
def test_too_many_values_are_refused_before_they_are_parsed(operator, body):
    api, text = api_of(operator), body()
    api.get("/api/v1/me/")
    tracemalloc.start()
    try:
        answer = send(api, "/api/v1/purges/", text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert (answer.status_code, answer.json()) == (400, {"body": ["Send at most 200000 values in one body."]})
    assert peak < 10 * len(text)


@pytest.mark.parametrize("depth", [17, 1000, 100_000])
@pytest.mark.parametrize("level", [("[", "]"), ('{"a":', "}")])
def test_a_deep_filter_is_bad_input(operator, depth, level):
    text = '{"reason": "Why", "filter": ' + level[0] * (depth - 1) + "1" + level[1] * (depth - 1) + "}"

    answer = send(api_of(operator), "/api/v1/purges/", text)

    assert (answer.status_code, list(answer.json())) == (400, ["body"])


@pytest.mark.parametrize("roles", [["king"] * 100_000, ["k" * 1_000_000]], ids=["many", "long"])
def test_bad_items_get_one_short_message(admin, viewer, roles):
    answer = api_of(admin).post(f"/api/v1/people/{viewer.user.pk}/grant/", {"roles": roles, "reason": "Why"})

    assert (answer.status_code, len(answer.json()["roles"])) == (400, 1)
    assert len(answer.content) < 1000


def test_a_refusal_s_audit_entry_is_short(operator):
    api_of(operator).post("/api/v1/policies/", {"table": "archive", "keep": "9" * 1_000_000})

    assert len(Entry.objects.get(outcome="refused").reason) <= 2000


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/holds/new/", {"table": "<" * 1_000_000}),
        ("/holds/new/", {"reason": "<" * 1_000_000}),
        ("/dlq/purge/", {"ids": "a\n" * 1_000_000}),
        ("/dlq/purge/", {"\0" + "x" * 1_000_000: ""}),
        ("/dlq/purge/", {"x" * 1_000_000: "\0"}),
        ("/holds/new/", {"table": "<" * 200_000}),
    ],
    ids=["choice", "text", "lines", "broken name", "long name", "quoted choice"],
)
def test_a_form_does_not_send_a_flood_back(operator, path, fields):
    form = "&".join(f"{name}={value}" for name, value in fields.items())

    answer = browser_of(operator).post(path, form, "application/x-www-form-urlencoded")

    assert (answer.status_code, len(answer.content) < 100_000) == (400, True)


@pytest.mark.large
def test_100_000_ids_fit_in_a_hold_and_a_purge(queue, operator):
    # Commas, brackets and quotes inside an id are not values.
    ids = [f'{uuid.uuid4()},[{{"\\,\\' for _ in range(100_000)]
    api, typed = api_of(operator), "\r\n".join(key[:36] for key in ids)

    assert api.post("/api/v1/holds/", HOLD | {"filter": {"ids": ids}}).status_code == 201
    assert api.post("/api/v1/purges/", {"filter": {"ids": ids}, "reason": "Why"}).status_code == 202
    browser = browser_of(operator)
    warning = browser.post("/dlq/purge/", {"ids": typed, "reason": "Why"})
    assert "some ids match nothing" in warning.text
    assert browser.post("/dlq/purge/", form_values(warning)).status_code == 302
    assert Hold.objects.get().id_count == 100_000
