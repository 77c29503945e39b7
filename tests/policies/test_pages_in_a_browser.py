from datetime import timedelta

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from retention.holds.services import place_hold, request_release
from retention.policies.models import Policy
from retention.policies.services import create_policy
from retention.runs.models import Pacing, Run
from retention.safeguards.models import Safeguards
from retention.safeguards.services import change_safeguards
from tests.policies.pages import MARKUP
from tests.support.browser import check_page, press, see
from tests.support.people import person
from tests.support.work import clean, finish, policy

pytestmark = pytest.mark.journey


def test_an_operator_chooses_a_policy_shortens_it_and_tries_it(page_of, operator, queue):
    queue.add("archive", 100, age=timedelta(days=99.5), step=timedelta(days=1))
    page = page_of(operator)
    page.goto("/policies/")
    check_page(page)
    page.get_by_role("link", name="New policy").click()
    expect(page.locator("#queues option[value=mail]")).to_be_attached()
    page.get_by_label("Keep rows for").fill("30h")
    expect(page.locator("#preview")).to_contain_text("Write 7d or more")
    page.get_by_label("Keep rows for").fill("90d")
    expect(page.locator("#preview .stat strong")).to_have_text("10")
    page.get_by_label("By a cron line").check()
    page.get_by_role("textbox", name="Cron line").fill("0 22 * * 1-5")
    expect(page.locator(".timetable")).to_contain_text("Monday to Friday at 22:00")
    expect(page.locator(".timetable li")).to_have_count(3)
    check_page(page)
    press(page, "Save the policy")

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Keep rows for").fill("30d")
    page.get_by_label("Keep rows for").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Rows will go sooner than they do now")
    check_page(page)
    press(page, "Confirm: 70 rows go at the next run")
    page.get_by_role("link", name="Run now").click()
    page.get_by_label("Delete at most").fill("5")
    check_page(page)
    press(page, "Start the trial")
    page.wait_for_url("**/runs/*/")
    assert finish(Run.objects.get()).deleted == 5
    assert (Policy.objects.get().keep, Policy.objects.get().schedule) == ("30d", "0 22 * * 1-5")


def test_an_operator_records_the_answers_and_holds_an_uploaded_list(page_of, operator, approver, queue):
    listed = "\r\n".join(["Id", *queue.add("dlq", 3), "gone"]).encode("utf-16")
    page = page_of(operator, phone=True)
    page.goto("/safeguards/")
    check_page(page)
    press(page, "These are our answers")
    expect(page.get_by_text("Your answers are recorded")).to_be_visible()
    assert Safeguards.current().answers

    page.goto("/holds/new/")
    page.get_by_label("Or upload them").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": listed}
    )
    page.get_by_role("textbox", name="Reason").fill("A dispute")
    check_page(page)
    press(page, "Place the hold")
    expect(page.get_by_text("1 id matches nothing")).to_be_visible()
    check_page(page)
    press(page, "Place it anyway")
    expect(page.get_by_text("4 ids were read. 1 id matches no row.")).to_be_visible()
    page.get_by_role("link", name="Request its release").click()
    page.get_by_label("Reason").fill("Settled")
    press(page, "Request the release")
    expect(page.locator(".stat", has_text="Rows that it covers")).to_contain_text("3")


def test_a_policy_is_previewed_and_saved_without_scripts(page_of, operator, queue):
    queue.add("archive", 4)
    page = page_of(operator, java_script_enabled=False)
    page.goto("/policies/new/?keep=30d")
    press(page, "Show the preview")
    expect(page.locator("#preview .stat strong")).to_have_text("4")
    press(page, "Save the policy")
    expect(page.get_by_text("The policy is saved.")).to_be_visible()


def test_every_page_with_awkward_data_on_a_dark_phone(page_of, operator, approver, queue):
    long = MARKUP.ljust(255, "w")
    ids = queue.add("dlq", 3, queue=long) + queue.add("archive", 3, queue=long)
    clean(operator, policy(operator, schedule="30 2 * * *", keep="90d"))
    own = policy(operator, queue=long, enabled=False).get_absolute_url()
    hold = place_hold(operator, table="dlq", filter={"queues": [long], "ids": ids}, reason=long)
    asked = [
        create_policy(operator, terms={"table": "dlq", "queue": long, "keep": "30d"}, reason=long),
        change_safeguards(operator, values={"minimum_dlq_days": 1}, reason=long),
        request_release(operator, hold.pk, reason=long),
    ]
    page = page_of(operator, phone=True, dark=True)
    for url in (
        *("/policies/", own, f"{own}edit/", f"{own}enable/", f"{own}delete/", "/safeguards/edit/", "/holds/"),
        *(each.get_absolute_url() for each in (hold, *asked)),
    ):
        page.goto(url)
        check_page(page)


def test_two_people_with_the_same_pages_open_lose_nothing(page_of, operator, queue):
    queue.add("archive", 12, age=timedelta(days=100))
    queue.add("archive", 30, age=timedelta(days=40))
    chosen = policy(operator, keep="90d")
    mine, theirs = page_of(operator), page_of(person("colleague", "operator"), phone=True)

    mine.goto(f"/policies/{chosen.pk}/run/")
    theirs.goto(f"/policies/{chosen.pk}/edit/")
    theirs.get_by_label("Keep rows for").fill("30d")
    press(theirs, "Save the policy")
    press(theirs, "Confirm: 42 rows go at the next run")
    press(mine, "Delete 12 rows")
    see(mine, "Changed while this page was open")
    expect(mine.get_by_role("button", name="Delete 42 rows")).to_be_visible()
    check_page(mine)
    assert not Run.objects.exists()

    for page in (mine, theirs):
        page.goto(reverse("runs:pacing"))
    mine.get_by_label("Rows a second").fill("500")
    mine.get_by_text("Add a window").click()
    mine.get_by_label("Sat").check()
    mine.get_by_label("Opens at").fill("22:00")
    mine.get_by_label("Closes at").fill("23:00")
    press(mine, "Save the pacing")
    see(mine, "The pacing is saved")
    theirs.get_by_label("Rows in a batch").fill("200")
    press(theirs, "Save the pacing")
    see(theirs, "Changed while this page was open")
    check_page(theirs)
    assert Pacing.current().batch_size is None
    press(theirs, "Save the pacing")
    see(theirs, "The pacing is saved")
    pacing = Pacing.current()
    assert (pacing.batch_size, pacing.rows_per_second) == (200, 500)
    assert pacing.windows == [{"days": [5], "start": "22:00", "end": "23:00"}]
