from datetime import UTC, datetime, timedelta

from tests.support.described import as_described
from tests.support.people import api_of

DLQ, GROUPS = "/api/v1/dlq/", "/api/v1/dlq/groups/"
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


def test_paging_meets_every_row_once_across_a_tie(any_queue, viewer):
    tied, newest = any_queue.add("dlq", 7, at=NOON), any_queue.add("dlq", at=NOON + timedelta(hours=1))
    any_queue.add("dlq", queue="billing")
    api, url, seen = api_of(viewer), f"{DLQ}?queues=mail&limit=3", []
    while url:
        page = as_described(api.get(url), "dlq/")
        seen, url = seen + page["results"], page["next"]
    assert sorted(row["id"] for row in seen) == sorted(tied + newest)
    assert seen[0] == {
        "id": newest[0],
        "queue": "mail",
        "type": "SendMail",
        "failure_reason": 0,
        "ended_at": "2026-01-05T13:00:00Z",
    }


def test_all_parts_must_match(queue, viewer):
    wanted = queue.add("dlq", at=NOON, reason=99)
    queue.add("dlq", at=NOON)
    queue.add("dlq", at=NOON, reason=99, type="Other")
    queue.add("dlq", at=NOON + timedelta(hours=1), reason=99)
    query = {
        "types": "SendMail",
        "failure_reasons": ["timeout", 99],
        "after": "2026-01-05T13:00:00+01:00",
        "before": "2026-01-05T13:00:00Z",
    }
    assert [row["id"] for row in api_of(viewer).get(DLQ, query).json()["results"]] == wanted


def test_groups_come_largest_first(queue, viewer):
    queue.add("dlq", 2, reason=7, at=NOON, step=timedelta(hours=1))
    queue.add("dlq", 3, queue="billing")
    api = api_of(viewer)
    groups = as_described(api.get(GROUPS, {"by": ["queue", "reason"]}), "dlq/groups/")
    assert [group["row_count"] for group in groups["results"]] == [3, 2]
    assert groups["results"][1] == {
        "queue": "mail",
        "type": None,
        "failure_reason": 7,
        "row_count": 2,
        "oldest": "2026-01-05T12:00:00Z",
        "newest": "2026-01-05T13:00:00Z",
    }
    assert not groups["truncated"]
    assert api.get(GROUPS, {"by": "queue", "limit": 1}).json()["truncated"]
    assert [group["row_count"] for group in api.get(GROUPS).json()["results"]] == [5]


def test_bad_parameters_are_named(queue, viewer):
    api = api_of(viewer)
    for url, field in [
        (f"{DLQ}?queue=mail", "queue"),
        (f"{DLQ}?queues=", "queues"),
        (f"{DLQ}?queues=%20", "queues"),
        (f"{DLQ}?after=", "after"),
        (f"{DLQ}?after=2026-01-05T12:00:00", "after"),
        (f"{DLQ}?failure_reasons=Timeot", "failure_reasons"),
        (f"{DLQ}?failure_reasons={2**31}", "failure_reasons"),
        (f"{DLQ}?cursor=2026-13-45 00:00:00.0000000|a", "cursor"),
        (f"{DLQ}?limit=0", "limit"),
        (f"{GROUPS}?by=payload", "by"),
    ]:
        response = api.get(url)
        assert (response.status_code, list(response.json())) == (400, [field]), url


def test_a_store_that_is_down_answers_503(take_store_down, viewer):
    take_store_down()
    assert [api_of(viewer).get(url).status_code for url in (DLQ, GROUPS)] == [503, 503]
