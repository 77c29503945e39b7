"""Verifications as the console runs and remembers them.

Only a person's request is an audit entry. Were the daily check one, an idle console would never stop growing.
"""

import logging
import time
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from retention.audit.access import require_auditor
from retention.audit.actions import HISTORY, VERIFY
from retention.audit.findings import Finding, Kind
from retention.audit.models import Verification
from retention.audit.proof import Report, check_history
from retention.audit.recording import change, record, serialized
from retention.audit.signals import verification_failed
from retention.core.actors import WORKER, Actor
from retention.worker import pulse
from retention.worker.queue import Task, enqueue

logger = logging.getLogger(__name__)
State = Verification.State

UNFINISHED = (State.QUEUED, State.RUNNING)
LONG_CHAIN = 2000  # fewer entries are checked while the page waits
_INTERVAL = timedelta(days=1)
_RETRY = timedelta(hours=1)
_SILENCE = timedelta(minutes=10)
_KEPT = 100


class _Stopping(Exception):
    pass


def findings_of(verification: Verification) -> list[Finding]:
    return [Finding(**stored) for stored in verification.findings]


def latest_result() -> Verification | None:
    return Verification.objects.exclude(state__in=UNFINISHED).order_by("-updated_at", "-id").first()


def standing_findings() -> list[Finding]:
    result = latest_result()
    return findings_of(result) if result else []


def request_verification(actor: Actor) -> Verification:
    with change(actor, VERIFY, HISTORY):
        require_auditor(actor)
        length = record(actor, VERIFY, HISTORY).id
        verification = unfinished() or Verification.objects.create(asked_by=actor.name)
        if length >= LONG_CHAIN:
            enqueue(Task.VERIFY_HISTORY, verification.pk)
    if length < LONG_CHAIN:
        run_verification(verification.pk)
        verification.refresh_from_db()
    return verification


def keep_verified() -> None:
    """Queue the verification that is due, or whose wake-up call was lost."""
    with serialized():
        now = timezone.now()
        for dead in Verification.objects.filter(state=State.RUNNING, updated_at__lt=now - _SILENCE):
            _finish(dead, Report(findings=[Finding(Kind.INTERRUPTED)]))
        last = latest_result()
        due = not last or now - last.updated_at >= (_RETRY if last.state == State.INCOMPLETE else _INTERVAL)
        waiting = unfinished() or (Verification.objects.create(asked_by=WORKER.name) if due else None)
        if waiting and waiting.state == State.QUEUED:
            enqueue(Task.VERIFY_HISTORY, waiting.pk)


def run_verification(verification_id: int) -> None:
    this = Verification.objects.filter(pk=verification_id)
    if not this.filter(state=State.QUEUED).update(state=State.RUNNING, updated_at=timezone.now()):
        return
    saved_at = time.monotonic()

    def progress(position: int) -> None:
        nonlocal saved_at
        if pulse.stopping():
            raise _Stopping
        if time.monotonic() - saved_at >= 1:
            saved_at = time.monotonic()
            this.update(entries=position, updated_at=timezone.now())

    try:
        report = check_history(progress=progress)
    except _Stopping:
        this.update(state=State.QUEUED, entries=0)
    else:
        _finish(this.get(), report)


def remember(actor: Actor, report: Report) -> None:
    _finish(Verification(asked_by=actor.name), report)


def report_damage(finding: Finding) -> None:
    """For damage met on the way. A verification that already shows damage says more, and is left to stand."""
    last = latest_result()
    if not (last and last.is_broken):
        remember(WORKER, Report(findings=[finding]))


def unfinished() -> Verification | None:
    return Verification.objects.filter(state__in=UNFINISHED).first()


@transaction.atomic
def _finish(verification: Verification, report: Report) -> None:
    if any(finding.is_damage for finding in report.findings):
        verification.state = State.BROKEN
    else:
        verification.state = State.INCOMPLETE if report.findings else State.INTACT
    verification.entries, verification.checkpoints = report.entries, report.checkpoints
    verification.signed_length = report.signed_length
    verification.findings = [asdict(finding) for finding in report.findings]
    verification.updated_at = timezone.now()
    verification.save()
    Verification.objects.filter(pk__lte=verification.pk - _KEPT, state=State.INTACT).delete()
    if report.findings:
        logger.error("The audit history failed its verification. %s", report.findings[0])
        verification_failed.send(None, findings=report.findings)
