"""Erasures through the API, with this process as the worker."""

import json

import pytest
from django.utils import timezone

from approvals.models import Request
from retention.audit.models import Entry
from retention.erasures.chores import notice_ended_holds
from retention.erasures.matching import Wanted
from retention.erasures.models import Erasure
from retention.holds.services import place_hold, request_release
from retention.keys.keyring import current_pin
from retention.receipts.checking import check_receipt
from tests.support.erasures import ANNA, carry_out, erase, one_turn, payload, pending_erasure
from tests.support.people import api_of, person
from tests.support.work import approve, approved_purge, finish

URL = "/api/v1/erasures/"
ASKED = {"match": [{"value": ANNA}], "reference": "DSR-17", "reason": "The customer asked"}


@pytest.fixture
def api(queue, eraser):
    return api_of(eraser)


def test_from_asking_to_the_certificate(api, queue, operator, approver):
    queue.add("dlq", 2, payload=payload())
    finish(approved_purge(operator, approver))
    held, excepted, _goes = queue.add("dlq", 3, payload=payload())
    queue.add("archive", 3, payload='{"customerId": 4711}')
    place_hold(operator, table="dlq", filter={"ids": [held]}, reason="Dispute")
    match = [{"value": ANNA}, {"value": 4711, "property": "customerId"}]

    answer = api.post(URL, ASKED | {"match": match, "except_ids": [excepted]})
    asked = answer.json()
    assert (answer.status_code, asked["kind"], asked["state"], asked["found"]) == (
        202,
        "erasure",
        "preparing",
        None,
    )
    own, erasure = f"{URL}{asked['id']}/", one_turn(Erasure.objects.get())

    found = {"dlq": 1, "archive": 3, "exports": 2}
    alone = api.get(f"/api/v1/requests/{erasure.pk}/").json()
    for shown in (alone, *api.get("/api/v1/requests/?kind=erasure").json()["results"]):
        assert (shown["found"], shown["left_out"]) == (found, {"held": 1, "excepted": 1})
    before = api.get(own).json()
    assert (before["state"], before["erased"], before["remaining"]) == (
        "queued",
        dict.fromkeys(found, 0),
        None,
    )
    assert api.get(f"{own}certificate/").status_code == 409

    api_of(approver).post(f"/api/v1/requests/{erasure.pk}/approve/", {"digest": alone["digest"]})
    assert api.get(own).json()["state"] == "queued"
    carry_out(erasure)

    after = api.get(own).json()
    assert (after["state"], after["erased"], after["files_in_the_way"]) == ("succeeded", found, [])
    assert {name for name, rows in after["remaining"].items() if rows} == {"held"}
    assert queue.ids("dlq") == {held, excepted}
    document = check_receipt(api.get(f"{own}certificate/").content, current_pin().signing_key)
    assert (document["reference"], document["erased"]) == ("DSR-17", found)
    assert api.get(f"{own}certificate/?edition=2").status_code == 404
    assert len(api.get(f"{own}matches/").json()["results"]) == 8
    assert [row["id"] for row in api.get(f"{own}matches/?scan=latest&standing=held").json()["results"]] == [
        held
    ]


def test_the_list_is_paged_newest_first(api, eraser):
    ids = [pending_erasure(eraser).pk for _ in range(3)]
    first = api.get(f"{URL}?limit=2").json()
    assert [each["id"] for each in first["results"] + api.get(first["next"]).json()["results"]] == ids[::-1]


@pytest.mark.parametrize("number", ["4711", "-4711", "1234.50", "1234567890123456789012345"])
def test_a_number_is_taken_as_it_is_written(api, number):
    body = json.dumps(ASKED).replace(f'"{ANNA}"', number)
    assert api.post(URL, body, content_type="application/json").status_code == 202
    assert Erasure.objects.get().secret().wanted == [Wanted(number)]


def test_a_repeated_value_counts_once(api):
    match = [{"value": ANNA}, {"value": f" {ANNA.upper()}\u200b", "property": None}]
    assert api.post(URL, ASKED | {"match": match}).json()["terms"]["value_count"] == 1


_BAD_VALUES = ["", "   ", "abc", "@.-+*%", 42, ANNA * 30, f"{ANNA}\0", f"{ANNA}\nx", f"\x1b[1m{ANNA}"]
_BAD = [
    *(("match", [{"value": value}]) for value in [*_BAD_VALUES, None, True, [ANNA], {ANNA: 1}]),
    *(("match", [{"value": ANNA, "property": name}]) for name in (7, 1.5, [ANNA], "p" * 201, "a\tb")),
    *(("match", match) for match in ([], None, ANNA, [ANNA], [None], {"value": ANNA}, [{ANNA: "to"}])),
    ("match", [{"value": f"{n}{ANNA}"} for n in range(51)]),
    *(("reference", text) for text in ("", None, [ANNA], "x" * 201, "DSR\x1b", f"For {ANNA.upper()}")),
    *(("reason", text) for text in (" ", f"Asked by {ANNA}.", f"Asked by {ANNA[:4]}\u200b{ANNA[4:]}")),
    *(("except_ids", ids) for ids in (ANNA, [""], [None], [{ANNA: 1}], [ANNA * 3], ["a\0"])),
]


def test_bad_input_is_refused_without_being_quoted(api, subtests):
    for field, given in _BAD:
        with subtests.test(f"{field}: {given!r:.60}"):
            answer = api.post(URL, ASKED | {field: given})
            assert (answer.status_code, list(answer.json())) == (400, [field])
            assert ANNA not in answer.text.lower()
    assert not Request.objects.exists()
    assert ANNA not in str(list(Entry.objects.values())).lower()


def test_a_value_that_a_great_many_rows_have_is_flagged(api, queue, eraser):
    queue.add("dlq", 100, payload='{"plan": "premium"}')
    queue.add("dlq", payload=payload())
    erasure = pending_erasure(eraser, ANNA, "premium")
    warnings = " ".join(api.get(f"/api/v1/requests/{erasure.pk}/").json()["warnings"])
    assert "Value 2 matches a great many rows" in warnings and "Value 1" not in warnings


def test_who_may_reveal_and_that_it_is_audited(
    queue, eraser, operator, approver, second_approver, payload_reader
):
    def answers(*people):
        return [
            (api.post(f"{own}reveal/").status_code, api.get(f"{own}matches/").status_code)
            for api in map(api_of, people)
        ]

    queue.add("dlq", payload=payload())
    erasure = pending_erasure(eraser)
    own, late = f"{URL}{erasure.pk}/", person("late", "approver")
    late.user.grants.update(granted_at=timezone.now())
    answer = api_of(approver).post(f"{own}reveal/")
    assert answer.json()["match"] == [{"value": ANNA, "property": None}]
    assert [spot["column"] for spot in answer.json()["spots"]] == ["Payload"]
    assert "no-store" in answer["Cache-Control"]
    assert answers(payload_reader, operator, late) == [(200, 200), (403, 403), (403, 403)]

    approve(approver, erasure.request)
    assert answers(approver, second_approver) == [(200, 200), (403, 403)]
    carry_out(erasure)
    assert answers(approver, payload_reader) == [(409, 200), (409, 200)]
    revealed = Entry.objects.filter(action="erasure.reveal", outcome="ok").order_by("id")
    assert [entry.actor for entry in revealed] == ["approver", "payload_reader", "approver"]


def test_a_service_account_may_only_read(queue, eraser):
    erasure, api = pending_erasure(eraser), api_of(person("robot", is_service=True))
    own = f"{URL}{erasure.pk}/"
    assert [api.get(path).status_code for path in (URL, own, f"{own}matches/")] == [200, 200, 403]
    changes = [URL, *(f"{own}{verb}/" for verb in ("reveal", "resume", "cancel", "dismiss"))]
    assert {api.post(path, ASKED).json()["code"] for path in changes} == {"service_account"}


def test_resuming_and_cancelling(api, queue, eraser, approver):
    queue.refer_to("dlq", queue.add("dlq", payload=payload()))
    erasure = erase(eraser, approver)
    own = f"{URL}{erasure.pk}/"
    assert (erasure.state, api.post(f"{own}resume/").json()["state"]) == ("incomplete", "queued")
    assert api.post(f"{own}resume/").status_code == 409
    assert api.post(f"{own}cancel/").json()["closed_at"]
    assert (carry_out(erasure).state, api.post(f"{own}cancel/").status_code) == ("cancelled", 409)


def test_dismissing_the_reminder(api, queue, operator, eraser, approver):
    hold = place_hold(
        operator, table="dlq", filter={"ids": queue.add("dlq", payload=payload())}, reason="Law"
    )
    own = f"{URL}{erase(eraser, approver).pk}/"
    assert api.post(f"{own}dismiss/").status_code == 409
    approve(approver, request_release(operator, hold.pk, reason="Settled"))
    notice_ended_holds()
    assert (api.get(own).json()["unheld"], api.post(f"{own}dismiss/").json()["unheld"]) == (1, 0)
