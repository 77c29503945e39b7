"""What stops a console from deleting, and the way out of each."""

from typing import Any

from django.utils.translation import gettext as _

from retention.alerts.services import AlertKind, Wording
from retention.core.errors import ExpectedFailure


class DeletionStopped(ExpectedFailure):
    """This console may be a copy, or cannot tell. The message names the cause and the way out."""

    code = "deletion_stopped"

    def __init__(self, kind: AlertKind, **facts: Any) -> None:
        super().__init__(kind.words(**facts).text)
        self.kind, self.facts = kind, facts


def spell(environment: str) -> str:
    return f"“{environment}”" if environment else _("(no name)")


def _renamed(pinned: str, name: str) -> Wording:
    text = _(
        "RETENTION_ENVIRONMENT is %(name)s, but the console database belongs to %(pinned)s. A copy does not "
        "know the newest holds, so it deletes nothing and writes nothing to the export storage. Put the name "
        "back, or give the copy a job store and export storage of its own and run: "
        "retention-console accept_console"
    )
    return Wording(_("This console may be a copy"), text % {"name": spell(name), "pinned": spell(pinned)})


def _restored(checkpoint: str) -> Wording:
    text = _(
        "The audit history does not contain the checkpoint %(checkpoint)s: this console was restored from a "
        "backup, a copy of it has been running, or its history was changed. It may not know the newest "
        "holds, so it deletes nothing and writes nothing to the export storage. Stop any other copy, "
        "place the missing holds again, and run: retention-console accept_console"
    )
    return Wording(_("This console may be out of date"), text % {"checkpoint": checkpoint})


def _foreign_storage(storage: str, owner: str) -> Wording:
    text = _(
        "The export storage %(storage)s is marked for another environment, %(owner)s, so nothing is deleted "
        "or written. Give this console storage of its own in RETENTION_EXPORT_STORAGE, and run: "
        "retention-console accept_console"
    )
    facts = {"storage": storage, "owner": spell(owner)}
    return Wording(_("The export storage belongs to another console"), text % facts)


def _missing_storage(storage: str) -> Wording:
    text = _(
        "The export storage %(storage)s lacks this console's marker and its newest file, so it is probably "
        "not mounted. Nothing is deleted or written until it is back, and then work goes on by itself. If it "
        "is new or lost for good, run: retention-console accept_console --new-storage"
    )
    return Wording(_("The export storage is missing"), text % {"storage": storage})


def _unusable_storage(cause: str) -> Wording:
    text = _("%(cause)s Nothing is deleted until that is mended, and then work goes on by itself.")
    return Wording(_("The export storage cannot be used"), text % {"cause": cause})


RENAMED = AlertKind("console.renamed", _renamed)
RESTORED = AlertKind("console.restored", _restored)
FOREIGN_STORAGE = AlertKind("storage.foreign", _foreign_storage)
MISSING_STORAGE = AlertKind("storage.missing", _missing_storage)
UNUSABLE_STORAGE = AlertKind("storage.unusable", _unusable_storage)

ABOUT_THE_STORAGE = (FOREIGN_STORAGE, MISSING_STORAGE, UNUSABLE_STORAGE)
ALL = (RENAMED, RESTORED, *ABOUT_THE_STORAGE)
