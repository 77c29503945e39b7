from datetime import timedelta

import pytest

from approvals.models import Request
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.policies.services import change_policy
from retention.policies.views.policies import preview_context
from retention.runs.models import Run
from retention.store.connection import open_store
from tests.policies.pages import HTMX, MARKUP, fields, region, submit, words
from tests.support.people import browser_of
from tests.support.reading import queries_of
from tests.support.work import clean, finish, policy, set_safeguards

NEW = "/policies/new/"
DRAFT = "/policies/editor/preview/"


@pytest.fixture
def browser(operator, queue):
    return browser_of(operator)


def days(count):
    return timedelta(days=count)


def test_an_empty_list_names_the_next_step(browser, viewer):
    assert "Choose how long to keep succeeded jobs" in words(browser.get("/policies/"))
    assert "An operator can create the first one" in words(browser_of(viewer).get("/policies/"))


def test_the_rule_in_effect_for_every_queue(viewer, operator, approver, queue):
    for name in ("mail", "Billing", "sms"):
        queue.add("archive", queue=name)
    policy(operator, keep="10d", schedule="30 2 * * *")
    policy(operator, queue="billing", keep="90d")
    policy(operator, queue="sms", enabled=False)
    policy(operator, approver, table="dlq", queue="planned", keep="forever")
    set_safeguards(operator, minimum_archive_days=14)
    table = region(browser_of(viewer), "/policies/rules/")
    none = "Kept: no policy"
    assert f"Any queue not listed 14 days (the minimum) Default {none} {none}" in table
    assert f"Billing 90 days Own policy · runs only when asked {none}" in table
    assert f"mail 14 days (the minimum) Default {none}" in table
    assert "planned 14 days (the minimum) Default forever Own policy" in table
    assert "sms Kept: policy disabled Own policy" in table


@pytest.mark.large
def test_pages_have_a_fixed_number_of_queries(browser, operator, queue):
    default = policy(operator)
    clean(operator, default)
    urls = ["/policies/", "/policies/rules/", default.get_absolute_url(), f"/policies/{default.pk}/preview/"]
    few = [queries_of(browser, url) for url in urls]
    for name in "abc":
        queue.add("archive", queue=name)
        clean(operator, policy(operator, queue=name))
        clean(operator, default)
    assert [queries_of(browser, url) for url in urls] == few


@pytest.mark.parametrize("schedule", ["30 2 * * *", "7 4 * * 1-5", ""])
def test_the_address_fills_in_a_new_policy(browser, schedule):
    answer = submit(browser, f"{NEW}?table=metrics&queue=mail&keep=12h&schedule={schedule}")
    made = Policy.objects.get()
    assert answer.url == made.get_absolute_url()
    assert (made.table, made.queue, made.keep, made.schedule, made.enabled) == (
        "metrics",
        "mail",
        "12h",
        schedule,
        True,
    )


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({"keep": "0d"}, "keep", "Zero would delete everything"),
        ({"keep": "30h"}, "keep", "Write 7d or more"),
        ({"preset": "custom", "schedule": "daily"}, "schedule", "five cron fields"),
        ({"preset": "custom"}, "schedule", "Write a cron line"),
        ({"time_zone": "Mars"}, "time_zone", "name of a time zone"),
        ({"queue": "q" * 256}, "queue", "at most 255"),
        ({"table": "hot"}, "table", "valid choice"),
        ({"table": "dlq"}, "reason", "Say why"),
    ],
)
def test_bad_input_is_shown_at_its_field(browser, typed, field, message):
    answer = submit(browser, f"{NEW}?keep=30d", **typed)
    assert answer.status_code == 400
    assert message in answer.context["form"].errors[field][0]
    assert not Policy.objects.exists()


def test_a_second_policy_for_a_queue_points_to_the_first(browser, operator):
    policy(operator, keep="90d")
    first = policy(operator, queue="mail")
    assert submit(browser, NEW, queue="Mail", keep="10d").status_code == 409
    draft = browser.get(DRAFT, {"table": "archive", "queue": "Mail", "keep": "10d"}, headers=HTMX)
    assert f'href="{first.get_absolute_url()}"' in draft.text


def test_the_preview_follows_the_form(browser, operator, queue):
    queue.add("archive", 3, age=days(60))
    queue.add("archive", 2, queue="sms", age=days(20))
    queue.add("archive", 4, queue="billing")
    queue.add("archive", 1, type="Invoice")
    policy(operator, queue="billing", keep="90d")
    place_hold(operator, table="archive", filter={"all_queues": True, "types": ["Invoice"]}, reason="Audit")
    shown = region(browser, DRAFT, {"table": "archive", "keep": "10d"})
    assert "Rows that would go 5" in shown and "Kept by holds 1" in shown
    assert "mail 3 sms 2" in shown
    assert "Rows that follow 1 other policy are left out" in shown
    assert "Rows that would go 3" in region(browser, DRAFT, {"table": "archive", "keep": "30d"})
    assert "no cutoff" in region(browser, DRAFT, {"table": "archive", "keep": "forever"})
    assert "Write 7d or more" in region(browser, DRAFT, {"table": "archive", "keep": "30h"})
    assert "check the spelling" in region(browser, DRAFT, {"table": "dlq", "queue": "mial", "keep": "30d"})


def test_the_preview_works_without_scripts(browser, queue):
    queue.add("archive", 3)
    assert "Rows that would go 3" in words(submit(browser, NEW, keep="30d", step="preview"))
    assert not Policy.objects.exists()


@pytest.mark.parametrize(("keep", "expired"), [("7d", 94), ("45d", 56), ("9000d", 1), ("forever", 0)])
def test_the_chart_splits_its_rows_exactly_at_the_cutoff(operator, queue, keep, expired):
    queue.add("archive", 100, age=days(99.5), step=days(1))
    queue.add("archive", at="0001-01-01 00:00:00.0000000")
    with open_store() as store:
        context = preview_context(store, policy(operator, keep=keep))
    totals = {series.role: sum(series.values) for series in context["chart"].series}
    assert (totals["main"], totals.get("expired", 0)) == (101 - expired, expired)
    assert context["preview"].row_count == expired


def test_shortening_asks_first_with_the_count(browser, operator, queue):
    queue.add("archive", 2, age=days(100))
    queue.add("archive", 5, age=days(50))
    url = f"/policies/{policy(operator, keep='90d', schedule='7 4 * * *', export=True).pk}/edit/"
    before = Policy.objects.get().terms()
    question = submit(browser, url, keep="30d")
    assert "Rows that would go 7 Of them, kept until now 5" in words(question)
    assert "Confirm: 7 rows go at the next run" in words(question)

    assert fields(browser.post(url, fields(question) | {"step": "back"}))["keep"] == "30d"
    assert "Confirm: 7 rows" in words(browser.post(url, fields(question) | {"keep": "8d"}))
    assert Policy.objects.get().terms() == before
    browser.post(url, fields(question))
    assert Policy.objects.get().terms() == before | {"keep": "30d"}
    assert "Keep 90d 30d" in words(browser.get(url.removesuffix("edit/")))


def test_so_do_an_override_shorter_than_the_default_and_enabling_in_the_editor(browser, operator, queue):
    queue.add("archive", 5, age=days(50))
    policy(operator, keep="90d")
    assert "Confirm: 5 rows" in words(submit(browser, NEW, queue="mail", keep="30d"))
    off = policy(operator, queue="mail", enabled=False)
    assert "Confirm: 5 rows" in words(submit(browser, f"/policies/{off.pk}/edit/", enabled="on"))


def test_lengthening_does_not_ask(browser, operator):
    assert submit(browser, f"/policies/{policy(operator).pk}/edit/", keep="60d").status_code == 302
    assert Policy.objects.get().keep == "60d"


def test_saving_does_not_undo_a_change_made_meanwhile(browser, operator):
    url = f"/policies/{(made := policy(operator)).pk}/edit/"
    typed = fields(browser.get(url)) | {"keep": "60d"}
    change_policy(operator, made.pk, terms={"export": True})
    assert "Changed while this page was open" in words(browser.post(url, typed, follow=True))
    assert Policy.objects.get().export


@pytest.mark.large
def test_shortening_a_dlq_policy_needs_a_reason_and_leads_to_the_request(browser, operator, approver, queue):
    queue.add("dlq", 4)
    made = policy(operator, approver, table="dlq", keep="90d")
    url = f"/policies/{made.pk}/edit/"
    assert "reason" in submit(browser, url, keep="45d").context["form"].errors
    question = submit(browser, url, keep="45d", reason="Disk\nis full")
    assert "Request approval for 4 rows to go" in words(question)
    answer, asked = browser.post(url, fields(question)), Request.objects.latest("pk")
    assert (answer.url, asked.reason) == (asked.get_absolute_url(), "Disk\nis full")
    assert Policy.objects.get().keep == "90d"
    for page in ("/policies/", made.get_absolute_url()):
        assert f"Waiting for approval #{asked.pk} Change the policy" in words(browser.get(page))


@pytest.mark.large
def test_a_trial_and_then_a_whole_run(browser, operator, queue):
    queue.add("archive", 7)
    made = policy(operator)
    url = f"/policies/{made.pk}/run/"
    assert "cannot be restored. Delete 7 rows" in words(browser.get(url))
    for limit in ("", "0", "many"):
        assert browser.post(url, {"max_rows": limit}).status_code == 400
    assert browser.post(url, {"max_rows": 2}).url == Run.objects.get().get_absolute_url()
    assert "has not ended" in words(browser.get(made.get_absolute_url()))
    assert browser.post(url).status_code == 409
    finish(Run.objects.get())
    browser.post(url)
    finish(Run.objects.latest("pk"))
    page = words(browser.get(made.get_absolute_url()))
    assert "Trial Succeeded 2" in page
    assert "Succeeded 5" in page


def test_disabling_is_immediate_and_enabling_a_dlq_policy_is_a_request(browser, operator, approver, queue):
    queue.add("dlq", 3)
    url = policy(operator, approver, table="dlq").get_absolute_url()
    browser.post(f"{url}disable/")
    assert browser.get(f"{url}run/").url == url
    assert "Request approval for 3 rows to go" in words(browser.get(f"{url}enable/"))
    assert browser.post(f"{url}enable/").status_code == 400
    assert (
        submit(browser, f"{url}enable/", reason="Fixed").url
        == Request.objects.latest("pk").get_absolute_url()
    )
    assert not Policy.objects.get().enabled


def test_enabling_another_policy_applies_at_once(browser, operator):
    submit(browser, f"/policies/{policy(operator, enabled=False).pk}/enable/")
    assert Policy.objects.get().enabled


def test_deleting_an_override_counts_what_the_default_would_take(browser, operator, queue):
    queue.add("archive", 3)
    queue.add("archive", 9, queue="sms")
    default, own = policy(operator), policy(operator, queue="mail", keep="forever")
    assert "Confirm: 3 rows go" in words(browser.get(f"/policies/{own.pk}/delete/"))
    assert "They stay" in words(browser.get(f"/policies/{default.pk}/delete/"))
    assert submit(browser, f"/policies/{own.pk}/delete/").url == "/policies/"
    assert list(Policy.objects.all()) == [default]
    assert "The policy is deleted." in browser.get(f"/policies/{own.pk}/").content.decode()
    assert browser.get(f"/policies/{own.pk}/edit/").status_code == 404


def test_deleting_a_queues_dlq_policy_is_a_request(browser, operator, approver):
    url = f"/policies/{policy(operator, approver, table='dlq', queue='mail').pk}/delete/"
    assert submit(browser, url).status_code == 400
    assert submit(browser, url, reason="Retired").url == Request.objects.latest("pk").get_absolute_url()
    assert Policy.objects.exists()


def test_a_viewer_sees_no_controls_and_can_use_none(viewer, operator):
    url, browser = policy(operator).get_absolute_url(), browser_of(viewer)
    page = browser.get(url).text
    for action in ("edit", "run", "enable", "disable", "delete"):
        assert f"{url}{action}/" not in page
        assert browser.post(f"{url}{action}/").status_code == 403
    assert browser.get(NEW).status_code == 403


@pytest.mark.large
def test_policies_can_be_managed_while_the_job_store_is_down(browser, operator, take_store_down):
    url = policy(operator, queue="mail", keep="90d").get_absolute_url()
    take_store_down()
    for page in ("/policies/", NEW, url, f"{url}run/", f"{url}delete/", "/policies/editor/queues/"):
        assert browser.get(page).status_code == 200
    assert browser.get(f"{url}preview/", headers=HTMX).status_code == 503
    assert "Only queues with a policy of their own" in (rules := region(browser, "/policies/rules/"))
    assert "mail 90 days" in rules
    question = submit(browser, f"{url}edit/", keep="30d")
    assert "The rows could not be counted" in words(question)
    browser.post(f"{url}edit/", fields(question))
    assert Policy.objects.get().keep == "30d"


def test_markup_in_a_name_is_text(browser, operator, queue):
    queue.add("archive", queue=MARKUP)
    default, url = policy(operator), policy(operator, queue=MARKUP, keep="40d").get_absolute_url()
    pages = ["/policies/", "/policies/rules/", "/policies/editor/queues/", default.get_absolute_url()]
    pages += [url, f"{url}edit/", f"{url}run/", f"{url}delete/", f"{NEW}?queue={MARKUP}"]
    for answer in [*map(browser.get, pages), submit(browser, f"{url}edit/", keep="8d", reason=MARKUP)]:
        assert "&lt;img" in answer.text
        assert "<img src=x" not in answer.text
