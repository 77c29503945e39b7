from datetime import timedelta

import pytest

from approvals.models import Request
from retention.purges.freezing import prepare
from retention.runs.models import Run
from tests.support.described import as_described
from tests.support.people import api_of
from tests.support.work import approved_purge, finish

PURGES = "/api/v1/purges/"
MAIL = {"queues": ["mail"]}


def test_a_purge_from_request_to_restore(queue, operator, approver):
    mail, billing = queue.add("dlq", 2), queue.add("dlq", queue="billing")
    young = queue.add("dlq", age=timedelta(days=1))
    asking, deciding = api_of(operator), api_of(approver)

    response = asking.post(PURGES, {"filter": MAIL, "reason": "Fixed upstream"})
    asked = as_described(response, "purges/")
    assert (response.status_code, asked["state"], asked["digest"]) == (202, "preparing", None)
    prepare(asked["id"])
    asked = deciding.get(f"/api/v1/requests/{asked['id']}/").json()
    assert (asked["row_count"], asked["left_out"]) == (2, {"held": 0, "too_young": 1})
    run_id = deciding.post(f"/api/v1/requests/{asked['id']}/approve/", {"digest": asked["digest"]}).json()[
        "run"
    ]
    finish(Run.objects.get(pk=run_id))

    run = as_described(asking.get(f"/api/v1/runs/{run_id}/"), "runs/{id}/")
    assert (run["kind"], run["state"], run["deleted"], run["request"]) == (
        "purge",
        "succeeded",
        2,
        asked["id"],
    )
    assert run["skipped"] == dict.fromkeys(
        ["changed", "held", "missing", "too_young", "locked", "unexportable", "referenced", "in_doubt"], 0
    )
    assert queue.ids("dlq") == {*billing, *young}

    response = asking.post(f"/api/v1/runs/{run_id}/restore/", {"reason": "Needed after all"})
    restore = as_described(response, "runs/{id}/restore/")
    assert (response.status_code, restore["kind"], restore["restores"]) == (202, "restore", run_id)
    finish(Run.objects.get(pk=restore["id"]))
    assert queue.ids("dlq") == {*mail, *billing, *young}


def test_waivers_become_terms(queue, operator):
    body = {"filter": MAIL, "reason": "Incident", "waive_minimum": True, "skip_export": True}
    asked = api_of(operator).post(PURGES, body).json()
    assert asked["terms"]["waive_minimum"] is asked["terms"]["skip_export"] is True
    assert len(asked["warnings"]) == 2


def test_bad_input_names_its_field_and_asks_nothing(queue, operator):
    api = api_of(operator)
    for change, field in [
        ({"filter": {}}, "filter"),
        ({"filter": None}, "filter"),
        ({"filter": '{"all_queues": true}'}, "filter"),
        ({"filter": {"queues": []}}, "filter"),
        ({"filter": {"queues": [" "]}}, "filter"),
        ({"filter": {"types": ["SendMail"]}}, "filter"),
        ({"filter": {**MAIL, "type": ["SendMail"]}}, "filter"),
        ({"filter": {**MAIL, "before": "2026-01-01T00:00:00"}}, "filter"),
        ({"reason": " "}, "reason"),
        ({"skip_export": "false"}, "skip_export"),
        ({"waive_minimum": 1}, "waive_minimum"),
        ({"skip_exports": True}, "skip_exports"),
    ]:
        response = api.post(PURGES, {"filter": MAIL, "reason": "Why not", **change})
        assert (response.status_code, list(response.json())) == (400, [field]), change
    assert not Request.objects.exists()


def test_only_an_operator_asks(queue, approver, client):
    body = {"filter": MAIL, "reason": "Fixed upstream"}
    assert client.post(PURGES, body, content_type="application/json").status_code == 401
    assert as_described(api_of(approver).post(PURGES, body), "purges/")["code"] == "missing_role"
    assert not Request.objects.exists()


def test_a_store_that_is_down_answers_503(take_store_down, operator):
    take_store_down()
    response = api_of(operator).post(PURGES, {"filter": MAIL, "reason": "Fixed upstream"})
    assert (response.status_code, response.json()["code"]) == (503, "store_unavailable")


class TestRestore:
    @pytest.fixture
    def purge(self, queue, operator, approver):
        self.mail, self.billing = queue.add("dlq", 3), queue.add("dlq", 2, queue="billing")
        return finish(approved_purge(operator, approver))

    def test_the_preview_counts_and_changes_nothing(self, purge, queue, operator):
        queue.add("hot", id=self.mail[0])
        response = api_of(operator).post(f"/api/v1/runs/{purge.pk}/restore/preview/", {"filter": MAIL})
        preview = as_described(response, "runs/{id}/restore/preview/")
        assert (preview["row_count"], preview["checked"], preview["already_present"]) == (3, 3, 1)
        assert {row["id"] for row in preview["sample"]} == set(self.mail)
        assert (Run.objects.count(), queue.count("dlq")) == (1, 0)

    def test_a_filter_restores_a_part(self, purge, queue, operator):
        body = {"filter": {"queues": ["billing"]}, "reason": "Needed"}
        finish(
            Run.objects.get(pk=api_of(operator).post(f"/api/v1/runs/{purge.pk}/restore/", body).json()["id"])
        )
        assert queue.ids("dlq") == set(self.billing)

    def test_an_empty_filter_is_not_everything(self, purge, operator):
        for empty in ({}, None, {"ids": []}):
            body = {"filter": empty, "reason": "Needed"}
            response = api_of(operator).post(f"/api/v1/runs/{purge.pk}/restore/", body)
            assert (response.status_code, list(response.json())) == (400, ["filter"])

    @pytest.mark.parametrize(("route", "body"), [("restore", {"reason": "Needed"}), ("restore/preview", {})])
    def test_refusals(self, queue, operator, approver, route, body):
        queue.add("dlq")
        run = finish(approved_purge(operator, approver, skip_export=True))
        response = api_of(operator).post(f"/api/v1/runs/{run.pk}/{route}/", body)
        assert (response.status_code, response.json()["code"]) == (409, "no_export")
        assert api_of(approver).post(f"/api/v1/runs/{run.pk}/{route}/", body).status_code == 403
        assert api_of(operator).post(f"/api/v1/runs/{10**30}/{route}/", body).status_code == 404
