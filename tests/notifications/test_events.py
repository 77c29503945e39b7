"""Each event, from its real cause to the mail, and on through the link to its page."""

from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone, translation
from django.utils.module_loading import autodiscover_modules

from approvals import services
from retention.accounts.models import User
from retention.core.actors import Actor, Channel
from retention.exports.models import ExportFile
from retention.notifications.models import Message
from retention.runs import services as runs
from retention.runs.engine import listed
from retention.runs.pacing import change_pacing
from retention.runs.services import start_cleanup
from retention.store.errors import StoreError
from retention.worker.chores import CHORES
from tests.support.interleaving import raising
from tests.support.people import browser_of
from tests.support.tampering import unguarded
from tests.support.work import (
    approve,
    approved_purge,
    finish,
    one_slice,
    pending_purge,
    policy,
    set_safeguards,
)

SENSITIVE = {"payload": '{"card": "PAYLOAD"}', "tags": "TAGS", "error_details": "ERROR-TEXT"}
pytestmark = pytest.mark.usefixtures("viewer", "operator", "approver", "auditor", "admin")


@pytest.fixture(autouse=True)
def failed_jobs(queue):
    queue.add("dlq", 3, **SENSITIVE)


def run_chore(name):
    """By name, so as to show that the worker would run it."""
    autodiscover_modules("chores")
    [chore] = [chore for path, chore in CHORES.items() if path.endswith(f".{name}")]
    chore.function()


@pytest.fixture
def told(mailoutbox):
    """Who was mailed a subject with these words. Each of them must be able to open the link."""

    def readers(words, page):
        run_chore("deliver_email")
        mails = [mail for mail in mailoutbox if words in mail.subject]
        for mail in mails:
            assert mail.subject.startswith("[Retention Console, Production] ")
            assert mail.body.splitlines()[-1] == f"https://retention.example.com{page}"
            assert not any(word in mail.subject + mail.body for word in ("PAYLOAD", "TAGS", "ERROR-TEXT"))
            reader = Actor(Channel.WEB, User.objects.get(email=mail.to[0]))
            assert browser_of(reader).get(page).status_code == 200
        return sorted(mail.to[0].partition("@")[0] for mail in mails)

    return readers


def test_a_request_awaits_you(told, operator, second_approver):
    request = pending_purge(operator)
    assert told("Approval needed", f"/requests/{request.pk}/") == ["approver", "second_approver"]


def test_a_request_is_about_to_expire_and_then_expires(told, operator, clocks, time_machine):
    request = pending_purge(operator)
    page = request.get_absolute_url()
    for hours, readers in [(13, []), (11, ["approver", "operator"]), (1, ["approver", "operator"])]:
        time_machine.move_to(request.expires_at - timedelta(hours=hours))
        run_chore("warn_of_expiry")
        assert told("About to expire", page) == readers

    time_machine.move_to(request.expires_at)
    run_chore("expire_due")
    assert told("Expired", page) == ["operator"]


def test_a_request_was_approved(told, operator, approver):
    request = approve(approver, pending_purge(operator))
    assert told("Approved", request.get_absolute_url()) == ["operator"]


def test_a_request_was_rejected(told, operator, approver):
    request = services.reject(approver, pending_purge(operator).pk, comment="It says ERROR-TEXT")
    assert told("Rejected", request.get_absolute_url()) == ["operator"]


def test_a_run_failed(told, operator, approver, steps):
    steps.before_write(raising(StoreError("Something odd.")))
    run = finish(approved_purge(operator, approver))
    assert told(f"{run} failed", run.get_absolute_url()) == ["operator"]


def test_a_run_is_incomplete(told, queue, operator, approver, monkeypatch):
    monkeypatch.setattr(listed, "MAX_ROW_BYTES", 1000)
    queue.add("dlq", payload="PAYLOAD" * 1000)
    run = finish(approved_purge(operator, approver))
    assert told("is incomplete", run.get_absolute_url()) == ["operator"]


def test_a_run_that_succeeds_bothers_nobody(operator, approver):
    run = approved_purge(operator, approver)
    Message.objects.all().delete()
    assert (finish(run).state, Message.objects.count()) == ("succeeded", 0)


def test_a_run_that_has_waited_an_hour_is_overdue(told, queue, operator, approver, time_machine):
    queue.add("hot", age=timedelta(minutes=10))
    change_pacing(operator, values={"max_queue_lag_seconds": 60})
    run = one_slice(approved_purge(operator, approver))
    for minutes, readers in [(59, []), (2, ["operator"]), (60, ["operator"])]:
        time_machine.move_to(timezone.now() + timedelta(minutes=minutes))
        run_chore("report_stuck_runs")
        assert told("is overdue", run.get_absolute_url()) == readers


def test_a_paused_run_that_blocks_its_schedule_is_overdue(told, operator, time_machine):
    run = runs.pause(operator, start_cleanup(operator, policy(operator, schedule="0 2 * * *").pk).pk)
    time_machine.move_to(timezone.now() + timedelta(days=1))
    run_chore("start_due_cleanups")
    assert told("is overdue", run.get_absolute_url()) == ["operator"]


@pytest.mark.parametrize("days", [60, 10], ids=["tightened", "loosened"])
def test_a_safeguard_changed(told, operator, approver, days):
    set_safeguards(operator, approver, minimum_dlq_days=days)
    assert told("The safeguards changed", "/safeguards/") == ["approver", "operator"]
    assert Message.objects.get(event="safeguards.changed").body.endswith(f"30 → {days}")


def test_the_audit_history_failed_verification(told, operator):
    pending_purge(operator)
    with unguarded() as cursor:
        cursor.execute("UPDATE audit_entry SET actor = 'someone' WHERE id = 1")
    with pytest.raises(CommandError):
        call_command("verify_audit")
    assert told("not intact", "/") == ["admin", "auditor"]


@pytest.mark.large
def test_an_export_failed_verification(told, operator, approver, export_folder, time_machine):
    finish(approved_purge(operator, approver))
    file = ExportFile.objects.get()
    (export_folder / file.name).write_bytes(b"damaged")
    time_machine.move_to(timezone.now() + timedelta(hours=2))
    run_chore("verify_exports")
    assert told("failed verification", file.export.get_absolute_url()) == ["auditor", "operator"]


def test_messages_are_not_in_the_language_of_whoever_caused_them(operator, approver, monkeypatch):
    def marked(text):
        return f"«{text}»" if translation.get_language() == "ru" else text

    monkeypatch.setattr(translation._trans, "gettext", marked)
    with translation.override("ru"):
        set_safeguards(operator, approver, minimum_dlq_days=10)

    texts = [message.title + message.body for message in Message.objects.all()]
    assert (len(texts), [text for text in texts if "«" in text]) == (3, [])
