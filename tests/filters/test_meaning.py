"""A name or an id means the same in every page and route, however it was pasted."""

import pytest

from approvals.models import Request
from retention.core.actors import WORKER
from retention.holds.models import Hold
from retention.holds.services import create_hold, filter_summary
from retention.policies.models import Policy
from retention.runs.models import Run
from retention.store.filters import Filter
from tests.policies.pages import HTMX, fields, submit, words
from tests.support.people import api_of, browser_of
from tests.support.work import approved_purge, clean, finish, policy

UNTIDY = [" a", "b\t", "{c}", "- `d`"]


@pytest.fixture
def browser(operator, queue):
    return browser_of(operator)


@pytest.fixture
def api(operator, queue):
    return api_of(operator)


@pytest.fixture
def jobs(queue):
    for key in "abcde":
        queue.add("dlq", id=key)


@pytest.fixture(params=["page", "api"])
def protect(request, api, browser):
    def protect(how, name):
        terms = {"table": "archive", "queue": name, "keep": "forever"}
        if request.param == "api":
            held = {"table": "archive", "filter": {"queues": [name]}, "reason": "Dispute"}
            return api.post(f"/api/v1/{how}/", terms if how == "policies" else held)
        held = {"table": "archive", "queues": name, "reason": "Dispute"}
        return submit(browser, f"/{how}/new/", **(terms if how == "policies" else held))

    return protect


@pytest.mark.parametrize("how", ["policies", "holds"])
@pytest.mark.parametrize("real", ["billing", " billing"])
def test_a_name_with_a_space_protects_the_queue_that_exists(protect, queue, operator, how, real):
    kept = queue.add("archive", 2, queue=real)
    queue.add("archive", 3)
    assert protect(how, " billing").status_code in (201, 302)
    clean(operator, policy(operator))
    assert queue.ids("archive") == set(kept)


def test_a_policy_for_a_queue_yet_to_come_is_trimmed(protect):
    protect("policies", "\u00a0billing\t")
    assert Policy.objects.get().queue == "billing"


def test_with_the_store_down_a_hold_keeps_both_and_a_policy_is_refused(protect, take_store_down):
    take_store_down()
    protect("holds", " billing")
    assert filter_summary(Hold.objects.get()) == {"queues": ["billing", " billing"]}
    refusal = protect("policies", " billing")
    assert (refusal.status_code, "Remove the space" in refusal.text) == (400, True)


def test_what_was_stored_with_a_space_says_so_and_can_still_be_changed(browser, api, operator):
    stored = policy(operator, queue="billing", keep="forever")
    assert "space round it" not in words(browser.get(stored.get_absolute_url()))
    Policy.objects.update(queue=" billing", folded_queue=" billing")
    assert "and not “billing”" in words(browser.get(stored.get_absolute_url()))
    assert api.patch(f"/api/v1/policies/{stored.pk}/", {"enabled": False}).json()["queue"] == " billing"

    untidy = create_hold(WORKER, "dlq", Filter(queues=(" billing",), ids=("a\t", " b", "b")), "Old")
    assert browser.get(untidy.get_absolute_url()).context["not_covered"] == ["billing", "a"]
    assert "place another hold" in words(browser.get(untidy.get_absolute_url()))
    both = create_hold(WORKER, "dlq", Filter(queues=("billing", " billing")), "Old")
    assert "place another hold" not in words(browser.get(both.get_absolute_url()))


def test_every_route_reads_ids_alike(jobs, api, browser):
    body = {"filter": {"ids": UNTIDY}, "reason": "Needed"}
    assert api.post("/api/v1/purges/", body).json()["terms"]["filter"] == {"ids": list("abcd")}
    assert api.post("/api/v1/holds/", body | {"table": "dlq"}).json()["filter"] == {"ids": list("abcd")}
    assert {row["id"] for row in api.get("/api/v1/dlq/", {"ids": UNTIDY}).json()["results"]} == set("abcd")
    assert [api.get("/api/v1/trace/", {"job_id": key}).json()["status"] for key in UNTIDY] == ["dlq"] * 4
    for ids in (UNTIDY, "a, {b}, `c`; d"):
        assert {row.key for row in browser.get("/dlq/", {"ids": ids}).context["rows"]} == set("abcd")


@pytest.mark.parametrize("odd", [" a", "{a}", "1. a", "a,b"])
def test_a_job_that_is_really_called_so_is_never_taken_for_another(jobs, queue, browser, odd):
    queue.add("dlq", id=odd)
    assert [row.key for row in browser.get("/dlq/", {"ids": odd}).context["rows"]] == [odd]
    for url in ("/dlq/purge/", "/holds/new/"):
        browser.post(url, fields(browser.get(url, {"ids": odd})) | {"reason": "Needed"})
    assert Request.objects.get().terms["filter"] == {"ids": [odd]}
    assert odd in filter_summary(Hold.objects.get())["ids"]


def test_a_hold_keeps_a_job_in_braces_that_fails_later(queue, api):
    queue.add("hot", id="{a}")
    body = {"table": "dlq", "filter": {"ids": ["{a}"]}, "reason": "Dispute"}
    assert api.post("/api/v1/holds/", body).json()["filter"] == {"ids": ["a", "{a}"]}


def test_a_purge_lists_what_matches_nothing_first(jobs, browser):
    typed = {"ids": "- a\r\n- gone", "reason": "Fixed"}
    assert "1 id matches nothing gone" in words(browser.post("/dlq/purge/preview/", typed, headers=HTMX))
    warning = submit(browser, "/dlq/purge/", **typed)
    assert "1 id matches nothing gone" in words(warning)
    assert browser.post("/dlq/purge/", fields(warning) | {"ids": "a, other"}).status_code == 409
    assert not Request.objects.exists()
    assert browser.post("/dlq/purge/", fields(warning)).status_code == 302


@pytest.mark.parametrize("way", ["page", "api"])
def test_a_restore_takes_untidy_ids_and_lists_what_matches_nothing_first(
    jobs, queue, browser, api, operator, approver, way
):
    url, ids = f"/runs/{finish(approved_purge(operator, approver)).pk}/restore/", [*UNTIDY, "gone"]
    if way == "page":
        warning = submit(browser, url, ids="\r\n".join(ids), reason="Needed")
        assert "1 id matches nothing gone" in words(warning)
        assert Run.objects.count() == 1
        browser.post(url, fields(warning))
    else:
        found = api.post(f"/api/v1{url}preview/", {"filter": {"ids": ids}}).json()
        assert (found["row_count"], found["unmatched_ids"], found["unmatched_sample"]) == (4, 1, ["gone"])
        api.post(f"/api/v1{url}", {"filter": {"ids": ids, "queues": [" mail"]}, "reason": "Needed"})
    finish(Run.objects.latest("pk"))
    assert queue.ids("dlq") == set("abcd")


def test_a_restore_shows_rows_that_its_run_deleted_meanwhile(jobs, browser, operator, approver):
    url = f"/runs/{finish(approved_purge(operator, approver)).pk}/restore/"
    Run.objects.update(deleted=2)
    opened = fields(browser.get(url)) | {"reason": "Needed"}
    Run.objects.update(deleted=5)
    assert "Changed while this page was open" in words(again := browser.post(url, opened))
    assert Run.objects.count() == 1
    assert browser.post(url, fields(again)).status_code == 302
