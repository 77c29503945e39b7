"""An erasure's values, and the properties that had them, show only to someone who reveals them."""

import pytest

from approvals import decisions
from approvals import services as requests
from approvals.models import Comment
from retention.erasures import chores, services
from retention.erasures.matching import Wanted
from retention.erasures.models import Erasure
from retention.runs.models import Run
from tests.security.test_marker_payload import MARKER, quoting, watch  # noqa: F401
from tests.support.erasures import carry_out, erase, one_turn, pending_erasure
from tests.support.people import api_of
from tests.support.work import approve, approved_purge, finish

VALUE = f"{MARKER}@example.com"
MATCH = (VALUE, Wanted("4711", f"{MARKER}Id"))
PAYLOAD = f'{{"{MARKER}Mail": "{VALUE}", "{MARKER}Id": 4711}}'


@pytest.fixture
def watching(request):
    return request.getfixturevalue("watch")


def look_at(watching, erasure):
    own = f"/api/v1/erasures/{erasure.pk}/"
    watching.open(
        own, f"{own}matches/", f"{own}certificate/", "/api/v1/erasures/", erasure.get_absolute_url()
    )
    watching.open(erasure.request.get_absolute_url(), f"/api/v1/requests/{erasure.pk}/")


@pytest.mark.large
def test_they_are_nowhere_from_the_request_to_the_certificate(watching, queue, operator, eraser, approver):
    queue.add("dlq", 2, payload=PAYLOAD)
    finish(approved_purge(operator, approver))
    queue.add("dlq", payload=PAYLOAD, error_details=f"No user {VALUE}")
    queue.add("archive", payload=PAYLOAD)
    asked = {"match": [{"value": VALUE}], "reference": "DSR-17", "reason": "Asked"}
    for bad in (
        {"reason": VALUE},
        {"reference": VALUE},
        {"match": [{"value": VALUE * 99}]},
        {"match": [{VALUE: 1}]},
    ):
        assert watching.note(watching.api.post("/api/v1/erasures/", asked | bad)).status_code == 400
    assert watching.note(api_of(operator).post("/api/v1/erasures/", asked)).status_code == 403

    erasure = pending_erasure(eraser, *MATCH)
    revealed = watching.note_all_but_content(watching.api.post(f"/api/v1/erasures/{erasure.pk}/reveal/"))
    assert VALUE in revealed.text and f"{MARKER}Id" in revealed.text
    watching.note(watching.api.post(f"/api/v1/requests/{erasure.pk}/comments/", {"comment": VALUE}))
    look_at(watching, erasure)
    assert watching.leaks() == []

    approve(approver, erasure.request)
    assert carry_out(erasure).state == "succeeded"
    look_at(watching, erasure)
    for run in Run.objects.all():
        watching.open_run(run)
        watching.open(f"/api/v1/runs/{run.pk}/receipt/")
    watching.open("/audit/", "/api/v1/audit/export.jsonl", "/notifications/")
    assert watching.leaks() == []


@pytest.mark.parametrize("error_class", [ValueError, TypeError])
def test_a_bug_whose_message_quotes_one(watching, queue, eraser, approver, monkeypatch, error_class):
    monkeypatch.setattr("retention.erasures.outcome.remaining_after_scan", quoting(error_class))
    erasure = erase(eraser, approver, VALUE)
    look_at(watching, erasure)
    assert (erasure.state, watching.leaks()) == ("failed", [])


@pytest.mark.parametrize(
    "way", ["finding", "cancel", "reject", "expire", "slow scan", "succeed", "stop", "30 days"]
)
def test_they_are_dropped_however_it_closes(queue, eraser, approver, clocks, way):
    asked = services.request_erasure(eraser, match=[Wanted(VALUE)], reference="R-1", reason="Asked")
    if way not in ("finding", "slow scan"):
        one_turn(asked)
    if way in ("succeed", "stop", "30 days"):
        approve(approver, asked)
    assert Erasure.objects.get().sealed
    if way in ("expire", "slow scan", "30 days"):
        clocks.advance(days=31)

    {
        "finding": lambda: requests.cancel(eraser, asked.pk),
        "cancel": lambda: requests.cancel(eraser, asked.pk),
        "reject": lambda: requests.reject(approver, asked.pk),
        "expire": requests.expire_due,
        "slow scan": chores.close_old_erasures,
        "succeed": lambda: carry_out(asked),
        "stop": lambda: services.cancel(approver, asked.pk),
        "30 days": chores.close_old_erasures,
    }[way]()

    assert Erasure.objects.get().sealed is None


@pytest.mark.parametrize("verb", ["comments", "cancel", "approve", "reject"])
def test_no_comment_may_contain_one(queue, eraser, approver, verb):
    request = pending_erasure(eraser, VALUE).request
    api = api_of(approver if verb in ("approve", "reject") else eraser)
    url, body = (
        f"/api/v1/requests/{request.pk}/{verb}/",
        {"digest": decisions.digest(request)} if verb == "approve" else {},
    )

    refused = api.post(url, body | {"comment": f"Is {VALUE.upper()} right?"})

    assert (refused.status_code, list(refused.json())) == (400, ["comment"])
    assert not Comment.objects.exists() and not request.decisions.exists()
    assert api.post(url, body | {"comment": "Is the address right?"}).status_code in (200, 201)


@pytest.mark.parametrize("verb", ["comments", "cancel", "approve", "reject"])
def test_the_refusal_confirms_no_guess(queue, eraser, viewer, operator, admin, verb):
    url = f"/api/v1/requests/{pending_erasure(eraser, VALUE).pk}/{verb}/"
    for api in map(api_of, (viewer, operator, admin)):
        right, wrong = (api.post(url, {"comment": guess}) for guess in (VALUE, "bob@example.com"))
        assert (right.status_code, right.json()) == (403, wrong.json())


def test_anyone_with_a_say_may_comment_once_it_is_closed(queue, operator, eraser, approver):
    assert requests.add_comment(operator, erase(eraser, approver).pk, text="The customer was told")
