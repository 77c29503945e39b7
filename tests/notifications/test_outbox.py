from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.core.mail import EmailMessage
from django.db import connection, transaction
from django.utils import timezone

from retention.notifications.chores import deliver_email, prune_outbox
from retention.notifications.delivery import MAX_ATTEMPTS
from retention.notifications.models import Delivery, Message
from retention.notifications.outbox import notify
from tests.support.interleaving import Crash
from tests.support.people import person
from tests.support.work import approved_purge, finish


def tell(*actors, title="Something happened", **more):
    notify(event="test", title=title, path="/runs/", people=[actor.user for actor in actors], **more)


@pytest.fixture
def server(monkeypatch):
    """Raises `server.error`, if there is one, instead of taking the mail."""
    send = EmailMessage.send

    class Server:
        error, calls = None, 0

    def attempt(mail):
        Server.calls += 1
        if Server.error:
            raise Server.error
        return send(mail)

    monkeypatch.setattr(EmailMessage, "send", attempt)
    return Server


def test_a_change_that_rolls_back_tells_nobody(operator):
    with pytest.raises(Crash), transaction.atomic():
        tell(operator, once="key")
        raise Crash
    assert not Message.objects.exists()

    tell(operator, once="key")
    assert Message.objects.count() == 1


def test_only_active_people_with_an_address_are_mailed_and_each_once(operator, mailoutbox):
    tell(operator, operator, person("gone", is_active=False), person("silent", email=""))
    deliver_email()
    deliver_email()
    assert [mail.to for mail in mailoutbox] == [["operator@example.com"]]


def test_a_title_cannot_add_a_header(operator, mailoutbox):
    tell(operator, title="queue\r\nBcc: other@example.com" + "x" * 500)
    deliver_email()
    assert (mailoutbox[0].message()["Bcc"], mailoutbox[0].subject[-2:]) == (None, "x…")


def test_no_action_waits_for_the_mail_server(queue, operator, approver, server):
    queue.add("dlq")
    assert finish(approved_purge(operator, approver)).deleted == 1
    assert (server.calls, Delivery.objects.filter(state="waiting").count()) == (0, 2)


def test_pauses_double_up_to_an_hour_and_it_gives_up_after_about_a_day(operator, server, time_machine):
    time_machine.move_to(timezone.now() + timedelta(seconds=1), tick=False)
    server.error = ConnectionRefusedError(111, "Connection refused")
    tell(operator)
    pauses = []
    for _ in range(MAX_ATTEMPTS + 1):
        deliver_email()
        deliver_email()  # too early
        pauses.append((Delivery.objects.get().due_at - timezone.now()).total_seconds())
        time_machine.shift(pauses[-1])

    assert pauses[:9] == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert 20 < sum(pauses) / 3600 < 28
    assert (server.calls, Delivery.objects.get().state) == (MAX_ATTEMPTS, "failed")


def test_a_server_that_is_down_is_tried_once_a_round(operator, approver, server, mailoutbox, time_machine):
    tell(operator, approver)
    server.error = TimeoutError()
    deliver_email()
    assert server.calls == 1
    assert {one.problem for one in Delivery.objects.all()} == {
        "The mail server cannot be reached (no answer)."
    }

    server.error = None
    time_machine.move_to(timezone.now() + timedelta(seconds=31))
    deliver_email()
    assert len(mailoutbox) == 2
    assert set(Delivery.objects.values_list("state", "problem")) == {("sent", "")}


def test_a_crash_while_sending_is_retried(operator, server, mailoutbox, time_machine):
    tell(operator)
    server.error = Crash()
    with pytest.raises(Crash):
        deliver_email()

    server.error = None
    time_machine.move_to(timezone.now() + timedelta(seconds=31))
    deliver_email()
    assert len(mailoutbox) == 1


def test_a_message_that_breaks_its_sender_holds_up_no_other_and_is_given_up(operator, approver, server):
    tell(operator, approver)
    Delivery.objects.update(attempts=MAX_ATTEMPTS - 1)
    server.error = RuntimeError("smtp://me:hunter2@mail")
    deliver_email()

    assert server.calls == 2
    assert set(Delivery.objects.values_list("state", "problem")) == {
        ("failed", "Sending failed (RuntimeError).")
    }


@pytest.mark.races
@pytest.mark.django_db(transaction=True)
def test_workers_that_look_at_once_send_each_message_once(operator, mailoutbox):
    for number in range(20):
        tell(operator, title=str(number))
    together = Barrier(3)

    def worker(_):
        together.wait()
        deliver_email()
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(worker, range(3)))
    assert len({mail.subject for mail in mailoutbox}) == len(mailoutbox) == 20


def test_old_messages_are_pruned_and_still_not_sent_twice(operator, time_machine):
    tell(operator, title="old", once="key")
    time_machine.move_to(timezone.now() + timedelta(days=31))
    tell(operator, title="new")

    prune_outbox()
    tell(operator, title="old", once="key")

    assert [one.message.title for one in Delivery.objects.all()] == ["new"]
