from datetime import timedelta

import pytest
from django.utils import timezone

from retention.audit import recording
from retention.audit.chores import sum_up_refused_calls
from retention.audit.models import Entry
from retention.audit.proof import check_history
from tests.support.people import api_of, browser_of

HOLD = {"table": "dlq", "filter": {"queues": ["mail"]}, "reason": "Evidence"}


@pytest.fixture
def later(time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    return lambda minutes: time_machine.move_to(timezone.now() + timedelta(minutes=minutes), tick=False)


def refused():
    return list(Entry.objects.filter(outcome="refused").order_by("id"))


@pytest.mark.large
def test_a_script_is_limited_and_its_repeats_become_one_entry_after_it_stops(viewer, later):
    api = api_of(viewer)

    answers = [api.post(f"/api/v1/runs/{number}/pause/?try={number}") for number in range(500)]

    assert [answer.status_code for answer in answers] == [403] * 100 + [429] * 400
    assert (answers[-1].json()["code"], answers[-1]["Retry-After"]) == ("rate_limited", "300")
    sum_up_refused_calls()
    assert len(refused()) == 5
    later(5)
    sum_up_refused_calls()
    sum_up_refused_calls()
    *itemised, summary = refused()
    assert (len(itemised), summary.actor, summary.details["repeats"]) == (5, "viewer", 495)
    assert summary.details["subjects"] == [f"POST /api/v1/runs/{number}/pause/" for number in range(5, 25)]
    assert check_history().findings == []


@pytest.mark.parametrize("minutes", [5, -365 * 24 * 60])
def test_with_no_worker_the_next_refusal_writes_the_sum(viewer, later, minutes):
    browser = browser_of(viewer)
    for _ in range(8):
        browser.get("/holds/new/")
    later(minutes)
    browser = browser_of(viewer)  # a clock that goes back ends the first session

    assert browser.get("/holds/new/").status_code == 403
    assert [entry.details.get("repeats") for entry in refused()] == [None] * 5 + [3, None]


def test_the_limit_stops_nothing_that_is_allowed_and_hides_no_other_refusal(
    queue, operator, viewer, monkeypatch
):
    monkeypatch.setattr(recording, "MOST_FORBIDDEN", 6)
    api = api_of(operator)
    for _ in range(7):
        api.get("/api/v1/audit/")

    assert browser_of(operator).get("/audit/").status_code == 429
    assert api.post("/api/v1/holds/", HOLD).status_code == 201
    assert api.post("/api/v1/holds/", HOLD | {"table": "hot"}).status_code == 400
    assert api_of(viewer).get("/api/v1/audit/").status_code == 403
    assert [(entry.actor, entry.action) for entry in refused()[5:]] == [
        ("operator", "hold.place"),
        ("viewer", "route.open"),
    ]


def test_bad_input_is_summed_up_too_under_a_limit_of_its_own(operator, later, monkeypatch):
    monkeypatch.setattr(recording, "MOST_FORBIDDEN", 6)
    monkeypatch.setattr(recording, "MOST_OTHER_REFUSALS", 8)
    api = api_of(operator)

    answers = [api.post("/api/v1/holds/", HOLD | {"filter": {f"part{n}": 1}}) for n in range(9)]
    later(5)
    sum_up_refused_calls()

    assert [answer.status_code for answer in answers] == [400] * 8 + [429]
    assert "Unknown part" in answers[-1].json()["detail"]
    assert [entry.details.get("repeats") for entry in refused()] == [None] * 5 + [4]


def test_the_history_shows_the_count(viewer, auditor, later):
    api = api_of(viewer)
    for _ in range(42):
        api.get("/api/v1/audit/")
    later(5)
    sum_up_refused_calls()

    assert "Repeats <strong>37</strong>" in browser_of(auditor).get("/audit/").text
