"""Accepting a renamed or restored console as the one that may delete."""

from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from retention.audit.actions import ACCEPT_CONSOLE, Subject
from retention.audit.breaks import signed_break
from retention.audit.checkpoint_files import DataFolder, stored_names
from retention.audit.checkpoints import write_checkpoint
from retention.audit.recording import record, refusals, serialized
from retention.core.actors import Actor
from retention.installation import markers
from retention.installation.models import Console
from retention.installation.problems import spell
from retention.installation.services import check_may_delete, strangers_among, this_console
from retention.storage import calls

_SUBJECT = Subject("console", label="the console")


@dataclass(frozen=True)
class Doubts:
    """What was shown, and so all that an acceptance answers for."""

    pinned: str
    name: str
    strangers: list[str]
    marker: markers.Marker | None
    storage_is_ours: bool
    looks_unmounted: bool

    @property
    def renamed(self) -> bool:
        return self.pinned != self.name

    @property
    def storage_is_foreign(self) -> bool:
        return self.marker is not None and self.marker.environment != self.name

    def __bool__(self) -> bool:
        return self.renamed or bool(self.strangers) or self.storage_is_foreign or not self.storage_is_ours


def find_doubts() -> Doubts:
    console, name = this_console(), settings.RETENTION_ENVIRONMENT
    marker, stored = markers.read(), stored_names()
    ours = markers.is_our_storage(console, marker)
    # A copy that was given a place of its own starts with an empty one.
    own_place = console.environment != name and console.storage != calls.location()
    return Doubts(
        pinned=console.environment,
        name=name,
        strangers=strangers_among([*stored, *DataFolder().names(), *filter(None, [console.stranger])]),
        marker=marker,
        storage_is_ours=ours,
        looks_unmounted=not (ours or own_place or console.checkpoint in stored),
    )


def check_acceptable(doubts: Doubts, *, new_storage: bool) -> None:
    facts = {"storage": calls.location(), "marker": markers.NAME, "name": spell(doubts.name)}
    if doubts.marker and doubts.storage_is_foreign:
        message = _(
            "The export storage %(storage)s is marked for %(owner)s, so %(name)s may not use it. Give a copy "
            "storage of its own in RETENTION_EXPORT_STORAGE. Only if no other console uses these files, "
            "remove %(marker)s from there and try again."
        )
        raise Conflict(message % (facts | {"owner": spell(doubts.marker.environment)}), "foreign_storage")
    if doubts.looks_unmounted and not new_storage:
        message = _(
            "The export storage %(storage)s lacks this console's marker and its newest file. Mount it. If it "
            "is new, or lost for good, add --new-storage."
        )
        raise Conflict(message % facts, "missing_storage")


def accept_console(actor: Actor, doubts: Doubts, *, new_storage: bool = False, reason: str = "") -> None:
    with refusals(actor, ACCEPT_CONSOLE, _SUBJECT):
        if not actor.is_host:
            raise Forbidden(_("A console can be accepted only from a shell."), "shell_only")
        check_acceptable(doubts, new_storage=new_storage)
        if find_doubts() != doubts:
            raise Conflict(_("Something changed after it was shown. Run the command again."), "changed")
    # Before the console's lock is taken, which must never wait for the storage.
    marker = doubts.marker or markers.write(doubts.name)
    storage = calls.location()
    with serialized() as head:
        console = Console.objects.get()
        record(
            actor,
            ACCEPT_CONSOLE,
            _SUBJECT,
            before={"environment": console.environment, "storage": console.storage},
            after={"environment": doubts.name, "storage": storage},
            details=signed_break(head, doubts.strangers) if doubts.strangers else None,
            reason=reason,
        )
        Console(pk=console.pk, environment=doubts.name, marker=marker.id, storage=storage).save()
    # At once, so that the original stops if it is still running.
    write_checkpoint()

    check_may_delete(exporting=True)
