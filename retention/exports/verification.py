"""Proving that an export could be restored from: every file is opened, and compared with the manifest."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import QUEUE_VERIFICATION, VERIFY_EXPORT, Subject
from retention.audit.models import Outcome
from retention.audit.recording import change, record, serialized
from retention.core.actors import WORKER, Actor
from retention.core.times import not_within
from retention.exports import damage, manifests, names, replacements, writing
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.notifications.outbox import notify
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable
from retention.worker.pulse import HasTime, one_turn, unhurried
from retention.worker.queue import Task, enqueue

VERIFY_EVERY = timedelta(days=7)
# Sooner, so that a file put back from a backup clears the warning.
VERIFY_DAMAGED_EVERY = timedelta(days=1)
# Every file was read back as it was written, so a new export can wait until its run has gone quiet.
QUIET_FOR = timedelta(hours=1)

VERIFYING_ROLES = (Role.OPERATOR, Role.AUDITOR, Role.PAYLOAD_READER)


def verify_export(actor: Actor, run_id: int) -> list[str]:
    """Verify it now, to the end. Returns the problems, each of which names a file."""
    with change(actor, VERIFY_EXPORT, Subject("export", run_id)):
        export = _begin(actor, run_id)
    _check_files(actor, export, unhurried)
    return _conclude(actor, export)


def queue_verification(actor: Actor, run_id: int) -> Export:
    with change(actor, QUEUE_VERIFICATION, Subject("export", run_id)):
        export = _begin(actor, run_id)
        record(actor, QUEUE_VERIFICATION, export.subject)
        enqueue(Task.VERIFY_EXPORTS)
    return export


def verify_due_exports() -> None:
    """One turn's worth. Each file keeps its own result, so the next turn goes on from there."""
    has_time, now = one_turn(), timezone.now()
    stale = (
        Q(verified_at=None)
        | Q(verified_at__lt=F("written_at"), written_at__lte=now)
        | Q(verified_at__lte=now - VERIFY_EVERY)
        | Q(verified_at__lte=now - VERIFY_DAMAGED_EVERY) & ~Q(problem="")
    )
    kept = Export.objects.filter(removed_at=None)
    begun = kept.exclude(verifying_since=None).order_by("-verifying_since")
    due = kept.filter(stale, not_within("written_at", QUIET_FOR), verifying_since=None).order_by("pk")
    for export in [*begun, *due[:1000]]:
        if export.verifying_since is None:
            export.verifying_since = timezone.now()
            export.save(update_fields=["verifying_since"])
        try:
            if not _check_files(WORKER, export, has_time):
                return
            _conclude(WORKER, export)
        except ExportError as error:
            _report_outage(error)
            raise


def _begin(actor: Actor, run_id: int) -> Export:
    require(actor, *VERIFYING_ROLES)
    export = writing.kept_export(run_id)
    export.verifying_since = timezone.now()
    export.save(update_fields=["verifying_since"])
    return export


def _check_files(actor: Actor, export: Export, has_time: HasTime) -> bool:
    """False if time ran out first."""
    since: datetime = export.verifying_since or timezone.now()
    for file in export.kept_files().exclude(verified_at__gt=since):
        if not has_time():
            return False
        _check_file(actor, file)
    return True


def _check_file(actor: Actor, file: ExportFile) -> None:
    kept = ExportFile.objects.filter(pk=file.pk, discarded_at=None)
    try:
        with suppress(DamagedExport):  # reading has recorded it
            read_file(file, actor)
    except StorageUnavailable:  # it says nothing about this file
        raise
    except ExportError as error:
        problem = str(error) if file.name in str(error) else f"The export file {file} cannot be read. {error}"
        kept.filter(damaged=False).update(problem=problem)
    kept.update(verified_at=timezone.now())


def _manifest_damage(run_id: int) -> list[str]:
    """What is wrong with the manifest, if anything."""
    with suppress(StorageUnavailable):  # a restored console may read before it may write
        writing.write_manifest(run_id)
    export = Export.objects.get(run_id=run_id)
    expected = [manifests.listing(file) for file in export.kept_files()]
    # A run that is still going moves the revision, and replaces the manifest, while we look.
    settled = Export.objects.filter(
        pk=export.pk, revision=export.manifest_revision, manifest_name=export.manifest_name
    )
    try:
        manifest = manifests.read_manifest(export.manifest_name) if export.manifest_name else None
        if manifest and (manifest["run"], manifest["files"]) != (run_id, expected):
            raise DamagedExport(
                gettext_noop("The manifest %(name)s does not list the files that the console recorded.")
                % {"name": export.manifest_name}
            )
    except DamagedExport as problem:
        if settled.exists():
            return [str(problem)]
    return []


def _record_damage(export: Export) -> list[str]:
    """Without its records, an earlier receipt would no longer lead to the export's files."""
    problems = []
    for step in replacements.Succession(names.folder_of(export.run_id)).leading_to(list(export.kept_files())):
        try:
            replacements.check_record(step)
        except DamagedExport as problem:
            problems.append(str(problem))
    return problems


def _conclude(actor: Actor, begun: Export) -> list[str]:
    of_documents = _manifest_damage(begun.run_id) + _record_damage(begun)
    with serialized():
        export, now = Export.objects.get(pk=begun.pk), timezone.now()
        if export.removed_at:  # its files went while we read them
            return []
        # Under the lock, so that damage which another reader has just found is not written over.
        failed = list(export.kept_files().exclude(problem=""))
        problems = [file.problem for file in failed] + of_documents
        earlier, export.problem, export.verified_at = export.problem, problems[0] if problems else "", now
        damaged = of_documents or any(file.damaged for file in failed)
        export.damaged_at = (export.damaged_at or now) if damaged else None
        if export.verifying_since == begun.verifying_since:
            export.verifying_since = None
        export.save(update_fields=["problem", "damaged_at", "verified_at", "verifying_since"])
        damage.update_alert()
        newly_damaged = export.damaged_at and export.damaged_at >= (begun.verifying_since or now)
        if actor != WORKER or export.problem != earlier or newly_damaged:  # the worker records only news
            entry = record(
                actor,
                VERIFY_EXPORT,
                export.subject,
                details={"files": export.kept_files().count(), "problems": len(problems)},
                reason=export.problem,
                outcome=Outcome.FAILED if problems else Outcome.OK,
            )
            if problems and export.problem != earlier:
                damage.tell_keepers(export, entry)
    return problems


def _report_outage(error: ExportError) -> None:
    with serialized():
        notify(
            event="export.unverified",
            title=_("Exports cannot be verified"),
            body=str(error),
            path=reverse("exports:list"),
            people=damage.keepers(),
            once=f"export.unverified:{timezone.now().date()}",
        )
