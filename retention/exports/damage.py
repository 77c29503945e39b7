"""The record of damaged exports. `reading` adds to it, so it makes no difference who met the damage."""

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.accounts.models import Role, User
from retention.accounts.roles import holders
from retention.alerts.models import Alert
from retention.alerts.services import AlertKind, Wording
from retention.audit.actions import FIND_DAMAGE
from retention.audit.models import Entry
from retention.audit.recording import record, serialized
from retention.core.actors import Actor
from retention.exports.models import Export, ExportFile
from retention.notifications.outbox import in_installation_language, notify

_MOST_NAMED = 5


def _words(runs: list[int], count: int) -> Wording:
    text = _(
        "A file is missing, or is not the one that was written. Nothing is restored from a damaged file. "
        "The export's page names it: put back a copy from your backup, then press Verify now."
    )
    if count == 1:
        title = _("The export of run %(run)s is damaged") % {"run": runs[0]}
        return Wording(title, text, reverse("exports:detail", args=runs))
    named = ", ".join(map(str, runs)) + ("…" if count > len(runs) else "")
    title = _("The exports of runs %(runs)s are damaged") % {"runs": named}
    return Wording(title, text, reverse("exports:list"))


# One for all exports, or a storage that lost its files would bury the rest of the overview.
DAMAGED = AlertKind("export_damaged", _words, stops_work=False)


def note_damaged(actor: Actor, file: ExportFile, problem: str) -> None:
    with serialized():
        # A file that was given up or replaced while we read it is meant to be missing.
        kept = ExportFile.objects.filter(name=file.name, discarded_at=None, export__removed_at=None)
        if not kept.update(problem=problem, damaged=True):
            return
        file.problem, file.damaged = problem, True
        export = Export.objects.get(pk=file.export_id)
        if not export.damaged_at:
            export.problem, export.damaged_at = problem, timezone.now()
            export.save(update_fields=["problem", "damaged_at"])
            tell_keepers(export, record(actor, FIND_DAMAGE, export.subject, reason=problem))
            update_alert()


def note_intact(file: ExportFile) -> None:
    """The export as a whole is cleared only by a verification, so the worker is set to do one."""
    if file.problem:
        with serialized():
            ExportFile.objects.filter(name=file.name).update(problem="", damaged=False)
            verify_soon(Export.objects.filter(pk=file.export_id))
        file.problem, file.damaged = "", False


def verify_soon(exports: QuerySet[Export]) -> None:
    exports.filter(verifying_since=None).update(verifying_since=timezone.now())


def update_alert() -> None:
    with serialized():
        damaged = Export.objects.filter(removed_at=None).exclude(damaged_at=None).order_by("run_id")
        if runs := list(damaged.values_list("run_id", flat=True)[:_MOST_NAMED]):
            DAMAGED.report(runs=runs, count=damaged.count())
            # Each export has had a message of its own, which reaches the auditors too.
            Alert.objects.filter(kind=DAMAGED.name).update(notified=True)
        else:
            DAMAGED.clear()


def tell_keepers(export: Export, entry: Entry) -> None:
    with in_installation_language():
        title = _("The export of run %(run)s failed verification") % {"run": export.run_id}
    notify(
        event="export.damaged",
        title=title,
        body=export.problem,
        path=export.get_absolute_url(),
        people=keepers(),
        once=f"export.damaged:{entry.id}",
    )


def keepers() -> set[User]:
    return {*holders(Role.OPERATOR), *holders(Role.AUDITOR)}
