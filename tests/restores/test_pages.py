import pytest

from retention.restores import services as restores
from retention.runs.models import Run
from tests.support.people import browser_of
from tests.support.reading import form_values, words
from tests.support.work import approved_purge, clean, finish, policy


@pytest.fixture
def jobs(queue):
    return {"mail": queue.add("dlq", 3), "billing": queue.add("dlq", 2, queue="billing")}


@pytest.fixture
def url(jobs, operator, approver):
    return f"/runs/{finish(approved_purge(operator, approver)).pk}/restore/"


def preview(actor, url, **fields):
    return words(browser_of(actor).post(f"{url}preview/", fields, headers={"HX-Request": "true"}))


def test_the_preview_follows_the_filter(url, jobs, queue, operator):
    assert preview(operator, url).startswith("Jobs 5 ")
    queue.add("hot", id=jobs["mail"][0])
    assert "Jobs 2 1 job is in the job store again" in preview(operator, url, queues="mail")
    assert "deleted no job that matches" in preview(operator, url, queues="video")
    assert preview(operator, url, after="soon").startswith("From:")
    assert (Run.objects.count(), queue.count("dlq")) == (1, 0)


def test_a_preview_that_checked_only_some_says_so(url, operator, monkeypatch):
    monkeypatch.setattr(restores, "_PREVIEW_CHECKS", 2)
    assert "Jobs, at most 5 The preview looked in the job store for the first 2." in preview(operator, url)


def test_a_part_and_then_the_rest(url, jobs, queue, operator):
    browser = browser_of(operator)
    for query, expected in [({"queues": "billing"}, jobs["billing"]), ({}, jobs["billing"] + jobs["mail"])]:
        answer = browser.post(url, {**form_values(browser.get(url, query)), "reason": "Needed"})
        run = finish(Run.objects.latest("pk"))
        assert answer.url == run.get_absolute_url()
        assert queue.ids("dlq") == set(expected)
    assert "Restored 3 Already there 2" in words(browser.get(answer.url))


def test_it_needs_an_operator_and_a_reason(url, operator, approver):
    assert browser_of(approver).post(url, {"reason": "Needed"}).status_code == 403
    assert list(browser_of(operator).post(url, {}).context["form"].errors) == ["reason"]
    assert Run.objects.count() == 1


def test_a_run_with_no_export_says_why_not(queue, operator):
    queue.add("archive")
    url, browser = f"/runs/{clean(operator, policy(operator)).pk}/restore/", browser_of(operator)
    assert "exported no rows" in words(page := browser.get(url))
    assert not form_values(page)
    assert browser.post(url, {"reason": "Needed"}).status_code == 409


def test_the_archive_has_no_failure_reasons(queue, operator):
    queue.add("archive")
    url = f"/runs/{clean(operator, policy(operator, export=True)).pk}/restore/"
    assert "Failure reasons" not in words(browser_of(operator).get(url))
    assert preview(operator, url).startswith("Jobs 1 ")


def test_with_the_store_down_only_the_preview_fails(url, operator, take_store_down):
    take_store_down()
    assert browser_of(operator).get(url).status_code == 200
    assert "The job store cannot be used" in preview(operator, url)
