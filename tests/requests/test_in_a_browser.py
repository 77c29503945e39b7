import pytest

from retention.runs.models import Run
from tests.support.browser import check_page, press, see, sign_in
from tests.support.installation import PASSWORD
from tests.support.work import finish, one_slice, pending_purge

pytestmark = pytest.mark.journey


@pytest.mark.usefixtures("small_batches")
def test_three_people_decide_two_purges_of_the_same_rows(page_of, queue, operator, approver, admin):
    approver.user.set_password(PASSWORD)
    approver.user.save()
    queue.add("dlq", 25)
    first = pending_purge(operator)
    page, phone = page_of(approver), page_of(admin, phone=True)
    box = page.get_by_role("textbox")  # the only one

    page.goto(first.get_absolute_url())
    box.fill("Checked with\nbilling")
    sign_in(page, "approver")
    page.goto(first.get_absolute_url())
    assert box.input_value() == "Checked with\nbilling"

    second = pending_purge(operator)
    press(page, "Approve purge of 25 jobs")
    see(page, "Changed while this page was open")
    check_page(page)
    press(page, "Approve purge of 25 jobs")
    see(page, "Deleted: 0 of 25")
    assert box.input_value() == "" and first.decisions.get().comment.split() == ["Checked", "with", "billing"]
    box.fill("Watching")
    one_slice(Run.objects.get(), seconds=0)
    see(page, "Deleted: 10 of 25")
    check_page(page)
    finish(Run.objects.get())
    page.locator("#progress").get_by_text("Succeeded").wait_for()
    assert box.input_value() == "Watching"

    page.goto(second.get_absolute_url())
    see(page, "may be gone already")
    for url in ("/requests/", second.get_absolute_url(), f"/people/{operator.user.pk}/deactivate/"):
        phone.goto(url)
        check_page(phone)
    see(phone, "These requests will be cancelled")
    box.fill("Gone already")
    press(page, "Reject")
    page.locator(".callout").get_by_text("Gone already").wait_for()
    check_page(page)
