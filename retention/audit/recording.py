"""Writing the audit history, and the one lock that puts all changes to the console in order.

The chain's head must be locked for every entry anyway. Taking that lock first, for the whole change, means
that no two changes interleave and none can deadlock. Never wait for the job store while holding it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from retention.audit.actions import Action, Subject
from retention.audit.chain import hash_of
from retention.audit.models import ChainHead, Entry, Outcome, Word
from retention.audit.storable import storable_json, storable_text
from retention.audit.words import keys_of
from retention.core.actors import Actor
from retention.core.errors import Refusal, describe
from retention.worker import pulse

_watching = ContextVar("watching_for_refusals", default=False)


@contextmanager
def serialized() -> Iterator[ChainHead]:
    """A transaction that no other change to the console overlaps."""
    with transaction.atomic():
        head = ChainHead.objects.select_for_update().get_or_create(pk=1)[0]
        # A worker that froze here would stop the whole console.
        with pulse.watched():
            yield head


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
        code = refusal.code if isinstance(refusal, Refusal) else "invalid"
        record(
            actor, action, subject, outcome=Outcome.REFUSED, reason=describe(refusal), details={"code": code}
        )
        raise
    finally:
        _watching.reset(token)


@contextmanager
def change(actor: Actor, action: Action, subject: Subject) -> Iterator[None]:
    """How a service changes anything: check, write and `record` inside this block."""
    with refusals(actor, action, subject), serialized():
        yield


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
    with serialized() as head:
        now = timezone.now()
        entry = Entry(
            id=head.length + 1,
            at=now,
            backdated=head.latest_at is not None and now < head.latest_at,
            actor=storable_text(actor.name, 150),
            channel=actor.channel.value,
            address=storable_text(actor.address, 64),
            action=action.code,
            subject=storable_text(subject.reference, 120),
            subject_label=storable_text(subject.label, 400),
            thread=storable_text(subject.thread, 120),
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
    return entry
