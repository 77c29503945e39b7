import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.errors import Forbidden
from retention.audit.models import Entry
from retention.notifications import services
from retention.notifications.chores import deliver_email
from retention.notifications.models import Delivery, Message
from retention.notifications.outbox import notify
from tests.support.browser import check_page
from tests.support.people import browser_of

PAGE = "/notifications/"


def given_up(*actors):
    notify(event="run.failed", title="Purge 7 failed", path="/runs/7/", people=[one.user for one in actors])
    Delivery.objects.update(state="failed", attempts=30, problem="The mail server answered 451.")


def test_only_an_admin_may_look_or_act(operator):
    browser = browser_of(operator)
    answers = [browser.get(PAGE), browser.post(f"{PAGE}test/"), browser.post(f"{PAGE}retry/")]
    assert [answer.status_code for answer in answers] == [403] * 3
    for service in (services.send_test, services.retry_undelivered):
        with pytest.raises(Forbidden):
            service(operator)


def test_a_test_message_goes_to_the_admin_and_is_audited(admin, operator, mailoutbox):
    page = browser_of(admin).post(f"{PAGE}test/", follow=True)
    deliver_email()

    assert "No worker is running" in page.text
    assert [mail.to for mail in mailoutbox] == [["admin@example.com"]]
    assert Entry.objects.filter(action="notification.test", actor="admin").count() == 1


def test_with_nowhere_to_send_the_page_says_what_to_set(admin, settings):
    settings.RETENTION_MAIL_ENABLED = False
    browser = browser_of(admin)

    assert "RETENTION_MAIL_URL" in browser.get(PAGE).text
    assert (browser.post(f"{PAGE}test/").status_code, Message.objects.count()) == (409, 0)


def test_what_was_given_up_can_be_sent_again(admin, operator, mailoutbox):
    given_up(operator)
    browser = browser_of(admin)
    assert "The mail server answered 451." in browser.get(PAGE).text

    browser.post(f"{PAGE}retry/")
    deliver_email()

    assert (len(mailoutbox), Delivery.objects.get().state) == (1, "sent")


def test_a_chat_address_is_never_shown_or_stored(admin, settings):
    settings.RETENTION_CHAT_URLS = ["json://127.0.0.1/hunter2"]
    page = browser_of(admin).post(f"{PAGE}test/", follow=True).text

    assert "json #1" in page
    assert "hunter2" not in page + str(list(Delivery.objects.values()))


def test_the_number_of_queries_is_fixed(admin, operator):
    browser, counts = browser_of(admin), []
    for _ in range(3):
        given_up(admin, operator)
        with CaptureQueriesContext(connection) as queries:
            browser.get(PAGE)
        counts.append(len(queries))
    assert counts[1] == counts[2]


@pytest.mark.journey
@pytest.mark.parametrize("small_and_dark", [False, True])
def test_in_a_browser(page_of, admin, operator, small_and_dark):
    page = page_of(admin, phone=small_and_dark, dark=small_and_dark)
    page.goto(PAGE)
    check_page(page)
    given_up(operator)

    page.get_by_role("button", name="Send a test message").click()

    page.get_by_role("link", name="A test message").wait_for()
    check_page(page)
