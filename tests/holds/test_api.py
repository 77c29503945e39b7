import pytest

from approvals.models import Request
from retention.holds.models import Hold
from tests.support.described import as_described
from tests.support.people import api_of
from tests.support.reading import queries_of
from tests.support.work import approve

URL = "/api/v1/holds/"


@pytest.fixture
def api(operator, queue):
    return api_of(operator)


def place(api, filter, **more):
    return api.post(URL, {"table": "dlq", "filter": filter, "reason": "Dispute", **more})


def test_a_hold_applies_at_once_and_is_released_by_request(api, approver, queue):
    queue.add("dlq", 2, reason=7)
    queue.add("dlq", 3)
    chosen = {"queues": ["mail"], "failure_reasons": [7], "after": "2020-01-01T00:00:00+00:00"}
    answer = place(api, chosen)
    hold = as_described(answer, "holds/")
    assert answer.status_code == 201
    assert (hold["filter"], hold["state"], hold["covered_rows"]) == (chosen, "active", 2)

    url = f"{URL}{hold['id']}/"
    assert list(api.post(f"{url}release/").json()) == ["reason"]
    asked = api.post(f"{url}release/", {"reason": "Settled"})
    assert (asked.status_code, as_described(asked, "holds/{id}/release/")["kind"]) == (202, "hold_release")
    assert as_described(api.get(url), "holds/{id}/") == hold
    approve(approver, Request.objects.get())
    assert [each["state"] for each in as_described(api.get(URL), "holds/")["results"]] == ["released"]
    assert api.post(f"{url}release/", {"reason": "Again"}).status_code == 409


def test_it_says_how_many_ids_were_read_and_how_many_match_no_row(api, queue):
    [key] = queue.add("dlq")
    hold = place(api, {"ids": [key.upper(), key, "gone"]}).json()
    assert (hold["id_count"], hold["covered_rows"], hold["unmatched_ids"]) == (2, 1, 1)
    assert hold["filter"] == {"ids": [key.upper(), "gone"]}


def test_a_long_list_of_ids_has_its_own_route(api):
    keys = [f"job-{number}" for number in range(101)]
    hold = as_described(place(api, {"ids": keys}), "holds/")
    assert (hold["filter"], hold["id_count"]) == ({}, 101)
    listed = as_described(api.get(f"{URL}{hold['id']}/ids/?limit=200"), "holds/{id}/ids/")
    assert [each["job_id"] for each in listed["results"]] == keys[::-1]


def test_a_hold_is_placed_while_the_job_store_is_down(api, take_store_down):
    take_store_down()
    hold = as_described(place(api, {"all_queues": True}), "holds/")
    assert (hold["state"], hold["covered_rows"], hold["unmatched_ids"]) == ("active", None, None)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("table", "metrics"),
        ("filter", None),
        ("filter", {}),
        ("filter", {"queues": []}),
        ("filter", {"queue": ["mail"]}),
        ("reason", " "),
        ("lapses_at", "2030-01-01T00:00:00Z"),
    ],
)
def test_bad_input_names_its_field(api, field, value):
    answer = place(api, **{"filter": {"all_queues": True}, field: value})
    assert (answer.status_code, list(answer.json())) == (400, [field])
    assert not Hold.objects.exists()


def test_only_an_operator_places_or_releases_one_and_nobody_edits_one(api, approver):
    url, other = f"{URL}{place(api, {'all_queues': True}).json()['id']}/", api_of(approver)
    assert place(other, {"all_queues": True}).status_code == 403
    assert other.post(f"{url}release/", {"reason": "Settled"}).status_code == 403
    assert [api.patch(url, {}).status_code, api.delete(url).status_code] == [405, 405]


def test_the_list_has_a_fixed_number_of_queries(api):
    place(api, {"ids": ["first"]})
    few = queries_of(api, URL)
    for name in "abc":
        place(api, {"ids": [name]})
    assert queries_of(api, URL) == few
