"""Marking a cause, writing notes on it, and reading its messages.

The audit history gets a cause's id alone: a message can imitate a label, and a note can quote a message.
"""

from collections.abc import Sequence

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import MARK_CAUSE, NOTE_CAUSE, REMOVE_NOTE, REVEAL_CAUSE, Subject
from retention.audit.recording import change, record, refusals
from retention.causes.fingerprint import ID_LENGTH
from retention.causes.listing import one_cause
from retention.causes.models import Mark, Note, RootCause
from retention.causes.samples import Sample, samples_of
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store

_STATEMENT_SECONDS = 15


def mark_causes(actor: Actor, cause_ids: Sequence[str], *, mark: str, note: str = "") -> None:
    """An empty `mark` clears it. Marking a cause as fixed again counts from now."""
    with change(actor, MARK_CAUSE, _subject(cause_ids[0])):
        require(actor, Role.OPERATOR)
        if mark and mark not in Mark.values:
            raise invalid("mark", _("A mark is known or fixed."))
        note, now = clean_note(note, "note", required=False), timezone.now()
        for cause_id in dict.fromkeys(cause_ids):
            cause = RootCause.objects.get(pk=cause_id)
            if mark == cause.mark != Mark.FIXED and not note:
                continue
            RootCause.objects.filter(pk=cause.pk).update(
                mark=mark,
                marked_by=actor.user if mark else None,
                marked_at=now if mark else None,
                returned_at=None,
                to_announce=False,
            )
            cause.notes.create(author=actor.user, at=now, text=note, sets_mark=True, mark=mark)
            record(actor, MARK_CAUSE, _subject(cause.pk), before={"mark": cause.mark}, after={"mark": mark})


def add_note(actor: Actor, cause_id: str, *, text: str) -> Note:
    with change(actor, NOTE_CAUSE, _subject(cause_id)):
        require(actor, Role.OPERATOR)
        cause = RootCause.objects.get(pk=cause_id)
        if not (text := clean_note(text, "text", required=False)):
            raise invalid("text", _("Write the note first."))
        note = cause.notes.create(author=actor.user, text=text)
        record(actor, NOTE_CAUSE, _subject(cause.pk), details={"note": note.pk})
    return note


def remove_note(actor: Actor, cause_id: str, note_id: int) -> None:
    """For one that is wrong, or quotes what it should not. A change of mark stays, without its words."""
    with change(actor, REMOVE_NOTE, _subject(cause_id)):
        require(actor, Role.OPERATOR)
        note = Note.objects.exclude(text="").get(cause=cause_id, pk=note_id)
        if note.sets_mark:
            Note.objects.filter(pk=note_id).update(text="")
        else:
            note.delete()
        record(actor, REMOVE_NOTE, _subject(note.cause_id), details={"note": note_id})


def read_samples(actor: Actor, cause_id: str) -> list[Sample] | None:
    """None while the safeguard hides them."""
    require(actor, Role.VIEWER)
    return None if Safeguards.current().sensitive_payloads else _read(cause_id)


def reveal_samples(actor: Actor, cause_id: str) -> list[Sample]:
    """The audit entry is committed before the text is handed over."""
    subject = _subject(cause_id)
    with refusals(actor, REVEAL_CAUSE, subject):
        require(actor, Role.PAYLOAD_READER)
        samples = _read(cause_id)
        with change(actor, REVEAL_CAUSE, subject):
            require(actor, Role.PAYLOAD_READER)
            record(actor, REVEAL_CAUSE, subject, details={"ids": [each.row.key for each in samples]})
    return samples


def _read(cause_id: str) -> list[Sample]:
    if not (summary := one_cause(cause_id).summary):
        return []
    with open_store(time_limit=_STATEMENT_SECONDS) as store:
        return samples_of(store, summary)


def _subject(cause_id: str) -> Subject:
    return Subject("cause", cause_id[:ID_LENGTH], cause_id[:ID_LENGTH])
