from datetime import UTC, datetime, timedelta

import pytest

from approvals.models import Request
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.runs.models import Run
from retention.web.api.schema import description
from tests.support.described import as_described
from tests.support.people import api_of
from tests.support.reading import queries_of
from tests.support.work import approve, finish, policy

URL = "/api/v1/policies/"
ONE = "policies/{id}/"


@pytest.fixture
def api(operator):
    return api_of(operator)


def test_create_read_change_and_delete(api):
    made = api.post(URL, {"table": "archive", "keep": "30d"})
    assert made.status_code == 201
    body = as_described(made, "policies/")
    defaults = {"queue": None, "schedule": None, "time_zone": "UTC", "enabled": True, "next_run_at": None}
    assert defaults.items() <= body.items()
    url = f"{URL}{body['id']}/"
    assert as_described(api.get(url), ONE) == body
    assert as_described(api.get(URL), "policies/") == {"results": [body], "next": None}

    changed = as_described(api.patch(url, {"schedule": "30 2 * * *", "time_zone": "Asia/Tokyo"}), ONE)
    assert changed["keep"] == "30d"
    assert changed["next_run_at"].endswith("T17:30:00Z")
    assert api.delete(url).status_code == 204
    assert api.get(url).status_code == 404


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("table", "hot"),
        ("table", ["dlq"]),
        ("keep", "0d"),
        ("keep", 30),
        ("keep", "30h"),
        ("keep", None),
        ("queue", ""),
        ("queue", "a\x00b"),
        ("schedule", "61 * * * *"),
        ("time_zone", "Mars/Olympus"),
        ("enabled", "false"),
        ("reason", 7),
        ("kep", "30d"),
    ],
)
def test_bad_input_names_its_field(api, field, value):
    answer = api.post(URL, {"table": "archive", "keep": "30d", field: value})
    assert (answer.status_code, list(answer.json())) == (400, [field])
    assert not Policy.objects.exists()


def test_a_second_policy_for_one_queue_is_a_conflict(api, operator):
    policy(operator, queue="mail")
    answer = api.post(URL, {"table": "archive", "keep": "9d", "queue": "MAIL "})
    assert (answer.status_code, answer.json()["code"]) == (409, "policy_exists")


def test_a_dlq_policy_is_a_request_with_a_reason(api, approver):
    terms = {"table": "dlq", "keep": "90d", "queue": "mail"}
    assert list(api.post(URL, terms).json()) == ["reason"]
    answer = api.post(URL, terms | {"reason": "Agreed"})
    assert (answer.status_code, as_described(answer, "policies/")["kind"]) == (202, "policy")
    assert not Policy.objects.exists()

    approve(approver, Request.objects.get())
    url = f"{URL}{Policy.objects.get().pk}/"
    assert api.get(url).json()["approval"] == answer.json()["id"]
    assert api.patch(url, {"keep": "120d"}).status_code == 200
    assert as_described(api.patch(url, {"keep": "60d", "reason": "Disk"}), ONE)["state"] == "pending"
    assert list(api.delete(url).json()) == ["reason"]
    removal = as_described(api.delete(url, {"reason": "In the body"}), ONE)
    assert removal["reason"] == "In the body"
    api.post(f"/api/v1/requests/{removal['id']}/cancel/")
    assert api.delete(f"{url}?reason=In+the+address").json()["reason"] == "In the address"
    assert Policy.objects.get().keep == "120d"


def test_a_preview_counts_by_queue_and_changes_nothing(viewer, operator, queue):
    queue.add("archive", 3, queue="mail")
    held = queue.add("archive", 2, queue="sms")[0]
    queue.add("archive", 4, queue="billing")
    queue.add("archive", 5, age=timedelta(days=1))
    default, own = policy(operator), policy(operator, queue="billing", keep="forever")
    place_hold(operator, table="archive", filter={"ids": [held]}, reason="Dispute")

    api = api_of(viewer)
    found = as_described(api.get(f"{URL}{default.pk}/preview/"), "policies/{id}/preview/")
    assert (found["row_count"], found["held"]) == (4, 1)
    assert found["by_queue"] == [{"queue": "mail", "row_count": 3}, {"queue": "sms", "row_count": 1}]
    assert [other["queue"] for other in found["overriding"]] == ["billing"]
    assert (datetime.now(UTC) - datetime.fromisoformat(found["cutoff"])).days == 30
    for_ever = as_described(api.get(f"{URL}{own.pk}/preview/"), "policies/{id}/preview/")
    assert (for_ever["row_count"], for_ever["cutoff"]) == (0, None)
    assert queue.count("archive") == 14


def test_only_the_preview_needs_the_job_store(api, take_store_down):
    take_store_down()
    made = api.post(URL, {"table": "metrics", "keep": "12h"}).json()
    answer = api.get(f"{URL}{made['id']}/preview/")
    assert (answer.status_code, answer.json()["code"]) == (503, "store_unavailable")


def test_a_trial_then_a_whole_run(api, operator, queue):
    queue.add("archive", 7)
    url = f"{URL}{policy(operator).pk}/run/"
    answer = api.post(url, {"max_rows": 2})
    assert (answer.status_code, as_described(answer, "policies/{id}/run/")["kind"]) == (202, "cleanup")
    assert api.post(url).json()["code"] == "already_running"
    assert finish(Run.objects.get()).deleted == 2
    assert finish(Run.objects.get(pk=api.post(url).json()["id"])).deleted == 5


def test_a_mistaken_trial_never_becomes_a_whole_run(api, operator):
    url = f"{URL}{policy(operator).pk}/run/"
    for body in ({"max_rows": 0}, {"max_rows": True}, {"max_rows": ""}, {"max_rows": 10**16}, {"maxrows": 5}):
        assert list(api.post(url, body).json()) == list(body)
    assert api.post(f"{url}?max_rows=5").status_code == 400
    assert not Run.objects.exists()


def test_a_disabled_policy_does_not_run(api, operator):
    answer = api.post(f"{URL}{policy(operator, enabled=False).pk}/run/")
    assert (answer.status_code, answer.json()["code"]) == (409, "policy_disabled")


def test_only_an_operator_changes_or_runs_one(operator, approver):
    url, api = f"{URL}{policy(operator).pk}/", api_of(approver)
    answers = [api.post(URL, {}), api.patch(url, {"keep": "9d"}), api.delete(url), api.post(f"{url}run/")]
    assert [answer.status_code for answer in answers] == [403] * 4


def test_the_list_is_paged_with_a_fixed_number_of_queries(api, operator):
    policy(operator)
    few = queries_of(api, URL)
    for name in "abcde":
        policy(operator, queue=name)
    assert queries_of(api, URL) == few
    first = api.get(f"{URL}?limit=4").json()
    assert [each["queue"] for each in api.get(first["next"]).json()["results"]] == ["a", None]


def test_the_description_gives_defaults_for_a_new_policy_and_none_for_a_change(api):
    schemas = description()["components"]["schemas"]
    new, change = schemas["NewPolicyRequest"], schemas["PatchedPolicyChangeRequest"]
    assert sorted(new["required"]) == ["keep", "table"]
    defaults = {name: field["default"] for name, field in new["properties"].items() if "default" in field}
    assert {"enabled", "time_zone"} <= defaults.keys()
    assert defaults.items() <= api.post(URL, {"table": "archive", "keep": "30d"}).json().items()
    assert not any("default" in field for field in change["properties"].values())


def test_conditions_are_read_back_and_a_preview_lists_overlaps(api, operator, approver, queue):
    terms = {"table": "dlq", "keep": "7d", "waive_minimum": True, "export_keep": "7y"}
    asked = api.post(URL, terms | {"failure_reason": "cancelled", "reason": "Noise"}).json()
    assert asked["warnings"] == ["Waives the minimum of 30 days"]
    approve(approver, Request.objects.get())
    url = f"{URL}{Policy.objects.get().pk}/"
    expected = terms | {"type": None, "failure_reason": 1, "waiver_lapsed": False}
    assert expected.items() <= as_described(api.get(url), ONE).items()
    assert api.patch(url, {"failure_reason": "Cancelled", "export_keep": "8y"}).status_code == 200
    assert list(api.patch(url, {"failure_reason": "Timeout"}).json()) == ["failure_reason"]

    for other in ({}, {"queue": "billing"}, {"type": "Ping", "failure_reason": 1}, {"failure_reason": 0}):
        policy(operator, approver, table="dlq", **other)
    found = as_described(api.get(f"{url}preview/"), "policies/{id}/preview/")["overlaps"]
    assert [(each["queue"], each["type"], each["relation"], each["wins"]) for each in found] == [
        ("billing", None, "crossing", True),
        (None, "Ping", "narrower", True),
        (None, None, "wider", False),
    ]
