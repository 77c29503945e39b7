"""Writing the audit history, and the one lock that puts all changes to the console in order.

The chain's head must be locked for every entry anyway. Taking that lock first, for the whole change, means
that no two changes interleave and none can deadlock. Never wait for the job store while holding it.
"""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.canonical import digest_of
from approvals.errors import Forbidden, Refusal
from retention.audit.actions import Action, Subject
from retention.audit.chain import document_of, hash_of, storable_json, storable_text
from retention.audit.models import ChainHead, Entry, Outcome, RefusalCount, Word
from retention.audit.signals import changed
from retention.audit.words import keys_of
from retention.core.actors import Actor
from retention.core.errors import TooManyRefusals, describe
from retention.worker import pulse

# Refusals are counted by account, action and cause. Never by subject: a script could vary that.
REFUSAL_PERIOD = timedelta(minutes=5)
REFUSALS_ITEMISED = 5
MOST_FORBIDDEN = 100
# A script may well try again each second until a request or a run is ready.
MOST_OTHER_REFUSALS = 1000
_SUBJECTS_NAMED = 20

_entry_log = logging.getLogger("retention.audit.entries")
_watching = ContextVar("watching_for_refusals", default=False)
_recorded: ContextVar[list[Action] | None] = ContextVar("recorded_in_this_change", default=None)
_precondition: ContextVar[Callable[[], None] | None] = ContextVar("precondition", default=None)


@contextmanager
def serialized() -> Iterator[ChainHead]:
    """A transaction that no other change to the console overlaps."""
    with transaction.atomic():
        head = ChainHead.objects.select_for_update().get_or_create(pk=1)[0]
        # A worker that froze here would stop the whole console.
        with pulse.watched(), _announcing():
            yield head


@contextmanager
def _announcing() -> Iterator[None]:
    """When nested, the outermost announces the change, so nobody sees one that is half made."""
    if _recorded.get() is not None:
        yield
        return
    token = _recorded.set([])
    try:
        yield
        if actions := _recorded.get():
            changed.send(None, actions=actions)
    finally:
        _recorded.reset(token)


@contextmanager
def refusals(actor: Actor, action: Action, subject: Subject) -> Iterator[None]:
    """Record a refusal raised inside. When nested, the outermost records it, after every rollback."""
    if _watching.get():
        yield
        return
    token = _watching.set(True)
    try:
        yield
    except (Refusal, ValidationError) as refusal:
        _record_refusal(actor, action, subject, refusal)
        raise
    finally:
        _watching.reset(token)


@contextmanager
def change(actor: Actor, action: Action, subject: Subject) -> Iterator[None]:
    """How a service changes anything: check, write and `record` inside this block."""
    with refusals(actor, action, subject), serialized():
        if check := _precondition.get():
            check()
            _precondition.set(None)  # later changes follow the caller's own
        yield


@contextmanager
def provided(check: Callable[[], None]) -> Iterator[None]:
    """The first `change` inside calls `check` under the lock, which may raise a refusal."""
    token = _precondition.set(check)
    try:
        yield
    finally:
        _precondition.reset(token)


def record(
    actor: Actor,
    action: Action,
    subject: Subject,
    *,
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    details: dict[str, Any] | None = None,
    reason: str = "",
    outcome: Outcome = Outcome.OK,
) -> Entry:
    if (recorded := _recorded.get()) is not None:
        recorded.append(action)
    return _append(
        **_naming(actor, action, subject),
        before=before,
        after=after,
        details=details,
        reason=reason,
        outcome=outcome,
    )


def sum_up_refusals() -> None:
    """Write the repeats of each period that has ended, whether or not their caller ever comes back."""
    for key, opened_at in list(RefusalCount.objects.values_list("key", "opened_at")):
        if _has_ended(opened_at):
            with serialized():
                _open_count(key)


def _record_refusal(actor: Actor, action: Action, subject: Subject, error: Refusal | ValidationError) -> None:
    """Raises TooManyRefusals once this one is past the limit. It is counted all the same."""
    code = error.code if isinstance(error, Refusal) else "invalid"
    fields = {**_naming(actor, action, subject), "reason": describe(error), "details": {"code": code}}
    if actor.is_host:
        _append(**fields, outcome=Outcome.REFUSED)
        return
    key = digest_of([actor.name, action.code, code])
    with serialized():
        now = timezone.now()
        count = _open_count(key) or RefusalCount(key=key, opened_at=now)
        count.refusals += 1
        if count.refusals <= REFUSALS_ITEMISED:
            _append(**fields, outcome=Outcome.REFUSED)
        else:
            count.summary = _with_repeat(count.summary or fields, fields, now)
        count.save()
    if count.refusals > (MOST_FORBIDDEN if isinstance(error, Forbidden) else MOST_OTHER_REFUSALS):
        message = _("Too many calls like this one were refused. Mend the cause first: %(cause)s")
        seconds = math.ceil((count.opened_at + REFUSAL_PERIOD - now).total_seconds())
        raise TooManyRefusals(message % {"cause": fields["reason"]}, max(seconds, 1)) from None


def _with_repeat(summary: dict[str, Any], repeat: dict[str, Any], now: datetime) -> dict[str, Any]:
    details = {"repeats": 0, "first_at": now, "subjects": [], **summary["details"], "last_at": now}
    details["repeats"] += 1
    subjects = dict.fromkeys([*details["subjects"], repeat["subject_label"] or repeat["subject"]])
    details["subjects"] = list(subjects)[:_SUBJECTS_NAMED]
    return storable_json({**summary, "details": details})


def _open_count(key: str) -> RefusalCount | None:
    """Under the lock. A count whose period has ended goes into the history instead."""
    count = RefusalCount.objects.filter(key=key).first()
    if count is None or not _has_ended(count.opened_at):
        return count
    if count.summary:
        _append(**count.summary, outcome=Outcome.REFUSED)
    count.delete()
    return None


def _has_ended(opened_at: datetime) -> bool:
    # Either way, or a clock that was once ahead would keep the period open until it caught up.
    return abs(timezone.now() - opened_at) >= REFUSAL_PERIOD


def _naming(actor: Actor, action: Action, subject: Subject) -> dict[str, Any]:
    return {
        "actor": storable_text(actor.name, 150),
        "channel": actor.channel.value,
        "address": storable_text(actor.address, 64),
        "action": action.code,
        "subject": storable_text(subject.reference, 120),
        "subject_label": storable_text(subject.label, 400),
        "thread": storable_text(subject.thread, 120),
    }


def _append(
    *, before: Any = None, after: Any = None, details: Any, reason: str, outcome: Outcome, **naming: Any
) -> Entry:
    with serialized() as head:
        now = timezone.now()
        entry = Entry(
            id=head.length + 1,
            at=now,
            backdated=head.latest_at is not None and now < head.latest_at,
            **naming,
            before=storable_json(before),
            after=storable_json(after),
            details=storable_json(details or {}),
            reason=storable_text(reason),
            outcome=outcome.value,
            previous_hash=head.hash,
        )
        entry.hash = hash_of(entry)
        entry.save(force_insert=True)
        Word.objects.bulk_create([Word(key=key, entry_id=entry.id) for key in keys_of(entry)], batch_size=500)
        head.length, head.hash, head.latest_at = entry.id, entry.hash, max(now, head.latest_at or now)
        head.save()
        if settings.RETENTION_LOG_AUDIT:
            transaction.on_commit(lambda: _entry_log.info("Audit entry", extra={"audit": document_of(entry)}))
    return entry
