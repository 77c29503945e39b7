from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from retention.audit.models import Entry
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.services import change_policy
from retention.policies.views import actions
from retention.policies.views.policies import preview_context
from retention.runs.models import Run
from retention.store.connection import open_store
from tests.policies.pages import fields, words
from tests.support.people import browser_of
from tests.support.work import clean, finish, policy, set_safeguards

CHANGED = "Changed while this page was open"


@pytest.fixture
def browser(operator):
    return browser_of(operator)


@pytest.fixture
def archive(operator, queue):
    queue.add("archive", 2, age=timedelta(days=100))
    queue.add("archive", 5, age=timedelta(days=40))
    return policy(operator, keep="90d")


def whole_run(response):
    return {name: value for name, value in fields(response).items() if name != "max_rows"}


def test_run_now_shows_the_new_count_before_it_deletes(browser, operator, archive):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))
    change_policy(operator, archive.pk, terms={"keep": "30d"})

    again = browser.post(url, opened)

    assert again.status_code == 409 and not Run.objects.exists()
    assert CHANGED in words(again) and "Keep 90 days 30 days" in words(again)
    assert "Delete 7 rows" in words(again)
    browser.post(url, whole_run(again))
    assert finish(Run.objects.get()).deleted == 7


def test_a_change_that_slips_in_just_before_the_lock_is_caught(browser, operator, archive, monkeypatch):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))
    monkeypatch.setattr(actions, "_check_count", lambda *_: Policy.objects.update(keep="30d"))

    assert browser.post(url, opened).status_code == 409
    assert not Run.objects.exists()
    assert Entry.objects.latest("id").details == {"code": "page_out_of_date"}


def test_run_now_leaves_rows_that_expired_after_the_page_was_drawn(browser, archive, queue):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))
    [since] = queue.add("archive", at=opened["cutoff"][:26] + "9")

    browser.post(url, opened)

    assert finish(Run.objects.get()).deleted == 2
    assert since in queue.ids("archive")


def test_run_now_counts_again_when_old_rows_have_arrived(browser, archive, queue):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))
    queue.add("archive", 3, age=timedelta(days=200))

    again = browser.post(url, opened)

    assert again.status_code == 409 and "Delete 5 rows" in words(again)
    assert not Run.objects.exists()


def test_run_now_starts_nothing_on_a_count_that_it_cannot_check(browser, archive, take_store_down):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))
    take_store_down()

    again = browser.post(url, opened)

    assert again.status_code == 409 and not Run.objects.exists()
    assert "Run without a count" in words(again)
    assert browser.post(url, whole_run(again)).status_code == 302
    assert Run.objects.count() == 1


def test_a_count_does_not_stand_for_long(browser, archive):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url))

    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        again = browser.post(url, opened)

    assert "This page was open for a long time" in words(again)
    assert not Run.objects.exists()


def test_another_language_is_not_a_change(browser, archive):
    url = reverse("policies:run", args=[archive.pk])
    opened = whole_run(browser.get(url, headers={"Accept-Language": "ru"}))

    assert browser.post(url, opened, headers={"Accept-Language": "en"}).status_code == 302
    assert Run.objects.count() == 1


def test_two_harmless_changes_do_not_add_up_unseen(browser, operator, queue):
    queue.add("archive", 4, queue="billing", age=timedelta(days=40))
    default, billing = policy(operator, keep="90d"), policy(operator, queue="billing", keep="forever")
    delete, edit = reverse("policies:delete", args=[billing.pk]), reverse("policies:edit", args=[default.pk])
    deleting = browser.get(delete)
    shortening = browser.post(edit, fields(browser.get(edit)) | {"keep": "30d"})
    assert "Confirm: 0 rows" in words(deleting) and "Confirm: 0 rows" in words(shortening)

    browser.post(delete, fields(deleting))
    again = browser.post(edit, fields(shortening))

    assert CHANGED in words(again) and "Confirm: 4 rows" in words(again)
    assert Policy.objects.get().keep == "90d"


def test_the_editor_keeps_what_was_typed_and_the_other_change(browser, operator, archive):
    url = reverse("policies:edit", args=[archive.pk])
    typed = fields(browser.get(url)) | {"keep": "120d", "reason": "For the audit"}
    change_policy(operator, archive.pk, terms={"export": True, "schedule": "30 2 * * *"})

    browser.post(url, fields(browser.post(url, typed)))

    saved = Policy.objects.get()
    assert (saved.keep, saved.export, saved.schedule) == ("120d", True, "30 2 * * *")
    assert Entry.objects.latest("id").reason == "For the audit"


def test_held_rows_are_not_drawn_as_going(operator, archive, queue):
    queue.add("archive", 3, queue="legal", age=timedelta(days=100))
    place_hold(operator, table="archive", filter={"queues": ["legal"]}, reason="A lawsuit")
    place_hold(
        operator, table="archive", filter={"ids": queue.add("archive", age=timedelta(days=95))}, reason="Ours"
    )

    with open_store() as store:
        drawn = {each.role: sum(each.values) for each in preview_context(store, archive)["chart"].series}

    assert sorted(drawn.values()) == [2, 9]


def test_a_minimum_that_overtook_a_policy_is_what_pages_say(browser, operator, queue):
    default, own = policy(operator, keep="7d"), policy(operator, queue="mail", keep="8d")
    set_safeguards(operator, minimum_archive_days=60)
    run = clean(operator, default)

    for url in ("/", run.get_absolute_url(), reverse("policies:delete", args=[own.pk])):
        page = words(browser.get(url))
        assert "60 days (the minimum)" in page and "Keep 7 days" not in page, url
