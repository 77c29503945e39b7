from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django_q.models import OrmQ

from approvals.errors import Forbidden
from retention.audit import proof, verifications
from retention.audit.chores import verify_history
from retention.audit.models import Entry, Verification
from retention.audit.verifications import latest_result, request_verification, run_verification
from retention.notifications.models import Delivery, Message
from retention.worker.queue import perform
from tests.audit.history import tamper, write_history
from tests.support.factories import VerificationFactory

pytestmark = pytest.mark.django_db


def work():
    for queued in OrmQ.objects.all():
        perform(*queued.task["args"])
        queued.delete()


def tick(**later):
    with time_machine.travel(timezone.now() + timedelta(**later)):
        verify_history()
        work()


def states():
    return list(Verification.objects.order_by("pk").values_list("state", flat=True))


def test_a_short_chain_is_verified_at_once_and_the_request_is_audited(auditor):
    assert request_verification(auditor).state == "intact"
    assert list(Entry.objects.values_list("actor", "action")) == [("auditor", "audit.verify")]


def test_a_long_chain_is_verified_once_by_the_worker(auditor, monkeypatch):
    monkeypatch.setattr(verifications, "LONG_CHAIN", 3)
    write_history(3)
    request_verification(auditor)
    request_verification(auditor)
    assert states() == ["queued"]
    work()
    assert (states(), latest_result().entries) == (["intact"], 5)


def test_only_an_auditor_may_ask(operator):
    with pytest.raises(Forbidden):
        request_verification(operator)
    assert (states(), Entry.objects.get().outcome) == ([], "refused")


def test_the_schedule_verifies_daily_and_adds_no_entry():
    write_history(2)
    for hours in (0, 1, 25):
        tick(hours=hours)
    assert (states(), Entry.objects.count(), Message.objects.count()) == (["intact", "intact"], 2, 0)


def test_damage_is_told_to_auditors_and_admins(auditor, admin, operator, settings):
    settings.RETENTION_MAIL_ENABLED = True
    write_history(3)
    tamper("DELETE FROM audit_entry WHERE id = 2")
    tick()
    assert states() == ["broken"]
    assert Message.objects.get().body == "Entry 2 was removed."
    assert sorted(Delivery.objects.values_list("label", flat=True)) == ["admin", "auditor"]


def test_unreachable_storage_is_never_called_intact_and_is_tried_again_soon(export_folder):
    export_folder.write_text("a file where the folder should be")
    tick()
    export_folder.unlink()
    tick(hours=2)
    assert states() == ["incomplete", "intact"]


def test_a_lost_wake_up_call_and_a_dead_worker_are_both_made_good():
    verify_history()
    OrmQ.objects.all().delete()
    tick(minutes=5)
    VerificationFactory(state="running")
    tick(minutes=30)
    tick(hours=2)
    assert states() == ["intact", "incomplete", "intact"]


def test_a_stopping_worker_hands_the_verification_back(monkeypatch):
    write_history(2)
    monkeypatch.setattr(proof, "_CHUNK", 1)
    monkeypatch.setattr("retention.worker.pulse.stopping", lambda: True)
    run_verification(VerificationFactory().pk)
    assert states() == ["queued"]
