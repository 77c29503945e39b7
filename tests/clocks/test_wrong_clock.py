"""Nothing is lost while a clock is wrong, and all is normal once it is right."""

from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules
from django_q.models import OrmQ, Task

from approvals import services
from approvals.errors import Conflict, Forbidden
from approvals.models import Request
from retention.accounts import people
from retention.accounts.assurance import is_recent
from retention.accounts.invitations import invite
from retention.accounts.models import Invitation, Link, Token
from retention.accounts.tokens import issue_token
from retention.audit.models import Verification
from retention.core.actors import Actor, Channel
from retention.dashboard.gathering import gather
from retention.dashboard.models import DayFigure, TableFigure
from retention.exports.models import Export, ExportFile
from retention.holds.models import HeldId, Hold
from retention.holds.services import place_hold
from retention.notifications.models import Delivery, Message
from retention.notifications.outbox import notify
from retention.policies.models import Policy
from retention.purges.models import Preparation
from retention.purges.services import request_purge
from retention.restores.services import start_restore
from retention.runs.models import Batch, FrozenRow, Run
from retention.store.tables import Table
from retention.worker.chores import CHORES, Postponed
from retention.worker.health import is_alive, last_heartbeat, write_heartbeat
from tests.accounts.steps import sign_in, signed_in_as
from tests.support.factories import FailedTaskFactory, MessageFactory
from tests.support.people import api_of, person
from tests.support.work import ALL_QUEUES, approve, approved_purge, clean, finish, pending_purge, policy

YEAR, DAY, MINUTE = timedelta(days=400), timedelta(days=1), timedelta(minutes=1)
JUMPS = pytest.mark.parametrize(
    ("whose", "by"), [(whose, by) for whose in ("host", "store") for by in (YEAR, -YEAR)], ids=str
)


def run_chores():
    """With the clocks compared last, as may happen."""
    autodiscover_modules("chores")
    for name, chore in sorted(CHORES.items(), key=lambda item: item[0].endswith("watch_clocks")):
        # Counting is slow, and has tests of its own.
        if not name.endswith("gather_due"):
            with suppress(Postponed):
                chore.function()


@pytest.fixture(autouse=True)
def wrong(db, clocks):
    """The worker sees the jump and its correction, and runs every chore after each."""
    run_chores()

    @contextmanager
    def wrong(whose, by):
        clocks.jump(whose, by)
        run_chores()
        yield
        run_chores()
        clocks.jump(whose, -by)
        run_chores()

    return wrong


def about(moment, expected):
    return abs(moment - expected) < 2 * MINUTE


@JUMPS
def test_nothing_is_removed_until_its_time_has_truly_come(
    clocks, wrong, queue, operator, approver, admin, export_folder, whose, by
):
    queue.add("dlq", 3)
    default = policy(operator, approver, table="dlq")
    finish(start_restore(operator, clean(operator, default).pk, reason="Mistake"))
    queue.add("dlq", 2, queue="mail")
    request = pending_purge(operator)
    api = api_of(operator)
    Token.objects.update(expiry=timezone.now() + 90 * DAY)
    invite(admin, name="newcomer", email="newcomer@example.com")
    sign_in("operator")
    FailedTaskFactory()
    models = (FrozenRow, Batch, HeldId, Token, Session, Invitation, Link, Task)

    def kept():
        files = len(list(export_folder.glob("run-*/*")))
        return [files, Hold.objects.in_force().count(), *(model.objects.count() for model in models)]

    before = kept()
    assert all(before)
    with wrong(whose, by):
        api.get("/api/v1/requests/")
        services.expire_due()
        assert kept() == before
    assert kept() == before
    assert api.get(f"/api/v1/requests/{request.pk}/").json()["state"] == "pending"

    clocks.advance(days=400)
    run_chores()
    run_chores()
    assert not any(kept())
    assert Request.objects.get(pk=request.pk).state == "expired"


@pytest.mark.parametrize("seen", [True, False])
def test_a_restores_hold_keeps_its_rows_from_a_cleanup(clocks, queue, operator, approver, seen):
    queue.add("dlq", 3)
    default = policy(operator, approver, table="dlq")
    finish(start_restore(operator, clean(operator, default).pk, reason="Mistake"))

    clocks.jump("host", YEAR)
    if seen:
        run_chores()
    assert (clean(operator, default).deleted, Hold.objects.get().ended_at) == (0, None)

    clocks.jump("host", -YEAR)
    clocks.advance(days=8)
    assert clean(operator, default).deleted == 3


def test_an_export_stays_while_the_stores_clock_cannot_be_read(
    clocks, queue, operator, approver, take_store_down
):
    queue.add("dlq", 3)
    finish(approved_purge(operator, approver))
    take_store_down()
    clocks.jump("host", YEAR)
    run_chores()
    assert Export.objects.get().removed_at is None


@JUMPS
def test_an_export_written_meanwhile_lives_its_full_time(clocks, wrong, queue, operator, approver, whose, by):
    queue.add("dlq", 3, age=3 * YEAR)
    default = policy(operator, approver, table="dlq")
    with wrong(whose, by):
        assert clean(operator, default).deleted == 3
    clocks.advance(days=364)
    run_chores()
    assert Export.objects.get().removed_at is None


@JUMPS
def test_a_schedule_keeps_its_times(wrong, operator, whose, by):
    hour = (timezone.now().hour + 12) % 24
    planned = policy(operator, schedule=f"0 {hour} * * *").next_run_at
    with wrong(whose, by):
        pass
    assert Policy.objects.get().next_run_at == planned


def test_a_clock_that_is_set_back_a_little_does_not_repeat_a_run(clocks, operator):
    planned = policy(operator, schedule="0 3 * * *").next_run_at
    for step in (planned - timezone.now() + MINUTE, -5 * MINUTE, MINUTE, 5 * MINUTE):
        clocks.advance(seconds=step.total_seconds())
        run_chores()
        Run.objects.update(state="succeeded")
    assert Run.objects.count() == 1


def test_a_run_that_ended_meanwhile_does_not_pass_for_the_latest(wrong, operator):
    with wrong("host", YEAR):
        clean(operator, policy(operator))
    run = Run.objects.get()
    assert run.created_at <= run.started_at <= run.finished_at <= timezone.now()


def test_a_request_is_refused_but_not_closed_by_a_clock_that_is_ahead(wrong, queue, operator, approver):
    queue.add("dlq", 3)
    request = pending_purge(operator)
    with wrong("host", YEAR), pytest.raises(Conflict, match="expired"):
        approve(approver, request)
    assert approve(approver, request).state == "approved"


@JUMPS
def test_a_request_made_meanwhile_has_the_usual_life_and_deciders(
    wrong, queue, operator, approver, whose, by
):
    queue.add("dlq", 3, age=3 * YEAR)
    latecomer = person("latecomer")
    with wrong(whose, by):
        request = pending_purge(operator)
        people.add_grants(latecomer.user, ["approver"])

    assert about(Request.objects.get().expires_at, timezone.now() + 3 * DAY)
    with pytest.raises(Forbidden, match="after this request"):
        approve(latecomer, request)
    assert approve(approver, request).state == "approved"
    queue.add("dlq", queue="mail")
    assert approve(latecomer, pending_purge(operator, {"queues": ["mail"]})).state == "approved"


@JUMPS
def test_a_token_or_an_invitation_made_meanwhile_has_the_usual_life(wrong, admin, whose, by):
    with wrong(whose, by):
        issue_token(
            Actor(Channel.WEB, admin.user, "", timezone.now()), user_id=admin.user.pk, label="CI", days=30
        )
        invite(admin, name="newcomer", email="newcomer@example.com")
    assert about(Token.objects.get().expiry, timezone.now() + 30 * DAY)
    assert about(Link.objects.get().expires_at, timezone.now() + 7 * DAY)


def test_a_sign_in_or_a_lockout_from_the_future_does_not_last(wrong, viewer):
    with wrong("host", YEAR):
        client, actor = sign_in("viewer"), Actor(Channel.WEB, viewer.user, "", timezone.now())
        for _ in range(5):
            sign_in("viewer", "not the password")
        assert signed_in_as(sign_in("viewer")) is None
        cache.add("lock", 1, 10)

    assert signed_in_as(client) is None
    assert not is_recent(actor)
    assert signed_in_as(sign_in("viewer")) == "viewer"
    assert cache.add("lock", 2, 10)


def test_a_heartbeat_from_the_future_is_no_sign_of_life(clocks, client):
    clocks.jump("host", YEAR)
    write_heartbeat()
    assert is_alive()
    clocks.jump("host", -YEAR)
    assert (client.get("/readyz").json()["worker"], last_heartbeat()) == (False, None)


def test_holds_are_counted_and_the_history_verified_in_the_usual_time(clocks, wrong, queue, operator):
    with wrong("host", YEAR):
        place_hold(operator, table="dlq", filter={"queues": ["mail"]}, reason="Dispute")
        Verification.objects.update(state="intact", updated_at=timezone.now())
    queue.add("dlq", 2, queue="mail")
    clocks.advance(hours=25)
    run_chores()
    assert Hold.objects.get().covered_rows == 2
    assert Verification.objects.filter(state="queued").exists()


def test_an_export_is_verified_again_in_the_usual_time(
    clocks, wrong, queue, operator, approver, export_folder
):
    queue.add("dlq", 3)
    finish(approved_purge(operator, approver))
    with wrong("host", YEAR):
        assert about(Export.objects.get().verified_at, timezone.now())
    (export_folder / ExportFile.objects.get().name).write_bytes(b"damaged")
    clocks.advance(days=40)
    run_chores()
    assert Export.objects.get().problem


def test_a_preparation_whose_task_was_lost_meanwhile_is_woken(clocks, wrong, queue, operator):
    queue.add("dlq", 3)
    with wrong("host", YEAR):
        request_purge(operator, filter=ALL_QUEUES, reason="Fixed upstream")
    OrmQ.objects.all().delete()
    clocks.advance(minutes=1)
    run_chores()
    assert about(Preparation.objects.get().nudged_at, timezone.now())
    assert any("prepare" in task.args()[0] for task in OrmQ.objects.all())


@JUMPS
def test_the_overviews_days_are_kept(wrong, queue, whose, by):
    queue.add("archive", 4, age=2 * DAY)
    gather(Table.ARCHIVE)
    DayFigure.objects.update(added=7)  # rows that have gone since, so that only this record knows of them
    with wrong(whose, by):
        gather(Table.ARCHIVE)
    gather(Table.ARCHIVE)
    assert [day.added for day in DayFigure.objects.all()] == [7] * 30
    assert about(TableFigure.objects.get().gathered_at, timezone.now())


def test_the_outbox_keeps_its_messages(wrong):
    message = MessageFactory()
    with wrong("host", YEAR):
        pass
    assert Message.objects.filter(pk=message.pk).exists()


@pytest.mark.parametrize("by", [YEAR, -YEAR], ids=str)
def test_a_message_that_waited_meanwhile_is_sent(clocks, wrong, settings, operator, mailoutbox, by):
    settings.RETENTION_MAIL_ENABLED = True
    with wrong("host", by):
        notify(event="run.failed", title="Run 1 failed", path="/", people=[operator.user])
        Delivery.objects.update(attempts=1, due_at=timezone.now() + MINUTE)
    clocks.advance(minutes=2)
    run_chores()
    assert [mail.to for mail in mailoutbox if "Run 1 failed" in mail.subject] == [[operator.user.email]]


def test_two_clocks_that_fall_behind_together_rewrite_nothing(clocks, queue, operator, approver):
    queue.add("dlq", 3)
    clean(operator, policy(operator))
    pending_purge(operator)

    def times():
        return [Run.objects.get().finished_at, *Request.objects.values_list("created_at", "expires_at")]

    before = times()
    clocks.advance(days=-400)
    run_chores()
    clocks.advance(days=400)
    run_chores()
    assert times() == before
