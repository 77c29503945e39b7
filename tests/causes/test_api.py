"""Causes, marks, notes and messages through the API."""

import json
from datetime import timedelta

import pytest

from retention.audit.models import Entry
from retention.causes.samples import MOST_CHARACTERS, MOST_SAMPLES
from retention.safeguards.models import Safeguards
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of

CAUSES = "/api/v1/dlq/causes/"
ONE = f"{CAUSES}{cause_id(trace())}/"
DAY = timedelta(days=1)


@pytest.fixture
def failures(db, queue):
    queue.add("dlq", 3, error_details=trace())
    queue.add("dlq", 2, queue="billing", error_details=trace(frame="Acme.Billing.Charge"))
    queue.add("dlq", 2, queue="billing", reason=7, error_details="Took too long")
    index()


def entries(action):
    return list(Entry.objects.filter(action=action).order_by("pk").values())


def test_the_list_is_largest_first_and_pages(failures, viewer):
    api = api_of(viewer)

    first = api.get(CAUSES, {"limit": 2}).json()
    second = api.get(first["next"]).json()

    assert first["complete"] is True
    assert (
        first["results"][0].items()
        >= {
            "id": cause_id(trace()),
            "exception": "System.InvalidOperationException",
            "frame": "Acme.Mail.Sender.Send",
            "row_count": 3,
            "trend": "stopped",
            "queues": {"mail": 3},
            "types": {"SendMail": 3},
            "mark": None,
            "marked_by": None,
        }.items()
    )
    assert len({each["id"] for each in first["results"] + second["results"]}) == 3
    assert second["next"] is None


def test_it_takes_the_filters_and_says_when_it_is_behind(failures, queue, viewer):
    queue.add("dlq", 4, age=DAY)

    answer = api_of(viewer).get(CAUSES, {"queues": "billing", "failure_reasons": "Timeout"}).json()

    assert [(each["exception"], each["row_count"]) for each in answer["results"]] == [("Timeout", 2)]
    assert (answer["complete"], answer["unindexed"]) == (False, 4)


def test_an_empty_dlq_is_complete_before_any_worker_has_run(db, queue, viewer):
    assert api_of(viewer).get(CAUSES).json()["complete"] is True


@pytest.mark.parametrize("query", ["cursor=x", "limit=0", "causes=x", "colour=red", "after=soon"])
def test_a_bad_query_is_refused(failures, viewer, query):
    assert api_of(viewer).get(f"{CAUSES}?{query}").status_code == 400


def test_a_cause_with_no_rows_is_still_there(failures, queue, viewer):
    queue.execute(f"DELETE FROM {queue.name('JobsDLQ')}")
    index()

    answer = api_of(viewer).get(ONE).json()

    assert (answer["row_count"], answer["last_seen"], answer["queues"]) == (0, None, {})


def test_marks_and_notes_are_audited_by_id_alone(failures, operator):
    api = api_of(operator)

    marked = api.post(f"{ONE}mark/", {"mark": "fixed", "note": "A secret"}).json()
    api.post(f"{ONE}notes/", {"text": "Another secret"})
    cleared = [api.post(f"{ONE}mark/", {"mark": None}).json() for _twice in range(2)]

    assert (marked["mark"], marked["marked_by"], marked["note_count"]) == ("fixed", "operator", 1)
    assert (cleared[0]["mark"], cleared[0]["marked_at"]) == (None, None)
    assert [each["after"] for each in entries("cause.mark")] == [{"mark": "fixed"}, {"mark": ""}]
    history = json.dumps(entries("cause.mark") + entries("cause.note"), default=str)
    assert history.count(f"cause:{cause_id(trace())}") == 3
    assert not any(word in history for word in ("secret", "Acme", "InvalidOperation"))


def test_removing_a_note_leaves_its_change_of_mark(failures, operator):
    api = api_of(operator)
    api.post(f"{ONE}mark/", {"mark": "known", "note": "One"})
    api.post(f"{ONE}notes/", {"text": "Two"})

    for note in api.get(f"{ONE}notes/").json()["results"]:
        assert api.delete(f"{ONE}notes/{note['id']}/").status_code == 204

    assert [(each["text"], each["mark"]) for each in api.get(f"{ONE}notes/").json()["results"]] == [
        ("", "known")
    ]
    assert len(entries("cause.remove_note")) == 2


@pytest.mark.parametrize(
    ("path", "body"),
    [("mark", {}), ("mark", {"mark": "gone"}), ("notes", {"text": " "}), ("notes", {"text": "x" * 2001})],
)
def test_a_bad_body_is_refused(failures, operator, path, body):
    assert api_of(operator).post(f"{ONE}{path}/", body).status_code == 400


def test_a_reveal_gives_a_few_varied_messages_from_all_its_history(db, any_queue, payload_reader):
    any_queue.add("dlq", age=DAY * 30, error_details=trace(message="The first, " + "long " * 5000))
    any_queue.add("dlq", age=DAY * 15, error_details=trace(message="A rare wording"))
    for number in range(12):
        any_queue.add(
            "dlq", 2, age=DAY - timedelta(minutes=number), error_details=trace(message=f"No {number}")
        )
    index()

    answer = api_of(payload_reader).post(f"{ONE}reveal/")

    samples = answer.json()["results"]
    assert len({each["text"] for each in samples}) == len(samples) == MOST_SAMPLES
    assert "A rare wording" in samples[-2]["text"]
    assert len(samples[-1]["text"]) == MOST_CHARACTERS < samples[-1]["length"]
    assert "no-store" in answer["Cache-Control"]
    [entry] = entries("cause.reveal")
    assert entry["details"] == {"ids": [each["job"]["id"] for each in samples]}


def test_a_reveal_does_not_trust_the_index(failures, queue, payload_reader):
    queue.execute(f'UPDATE {queue.name("JobsDLQ")} SET "ErrorDetails" = ?', trace(frame="Acme.Other.Run"))

    assert api_of(payload_reader).post(f"{ONE}reveal/").json()["results"] == []


def test_a_viewer_reads_messages_only_while_the_safeguard_is_off(failures, viewer):
    api = api_of(viewer)
    assert api.get(f"{ONE}messages/").json() == {"results": [], "next": None, "hidden": True}
    assert api.post(f"{ONE}reveal/").status_code == 403

    safeguards = Safeguards.current()
    safeguards.sensitive_payloads = False
    safeguards.save()

    assert [each["text"] for each in api.get(f"{ONE}messages/").json()["results"]] == [trace()]
