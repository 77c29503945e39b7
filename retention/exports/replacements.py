"""Which file has replaced which. A signed record lies beside each new file, for a console that forgot it."""

import hashlib
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from retention.audit.actions import REPLACE_FILE, REVERT_FILE, Subject
from retention.audit.recording import record, serialized
from retention.core.actors import WORKER
from retention.exports import damage, leftovers, manifests, names, storage
from retention.exports.models import Export, ExportFile, Replacement, UnknownFile
from retention.notifications.outbox import in_installation_language, notify
from retention.storage.errors import DamagedExport, ExportError, StorageUnavailable
from retention.worker import pulse

FORMAT = "retention-console/replacement"


def described(record_name: str, old: dict[str, Any], new: dict[str, Any]) -> Replacement:
    folder = names.folder_of_file(record_name)
    return Replacement(
        record_name=record_name,
        old_name=f"{folder}/{old['name']}",
        new_name=f"{folder}/{new['name']}",
        old=old,
        new=new,
    )


def signed_record(replacement: Replacement) -> bytes:
    return manifests.signed(
        {
            "format": FORMAT,
            "version": manifests.VERSION,
            "environment": settings.RETENTION_ENVIRONMENT,
            "erasure": replacement.request_id,
            "written_at": timezone.now().isoformat(),
            "old": replacement.old,
            "new": replacement.new,
        }
    )


def check_record(replacement: Replacement) -> None:
    with suppress(DamagedExport):
        stored = _read_record(replacement.record_name)
        if (stored.old, stored.new) == (replacement.old, replacement.new):
            return
    message = gettext_noop("The record %(name)s of a replaced file is missing, or was changed.")
    raise DamagedExport(message % {"name": replacement.record_name})


def _read_record(name: str) -> Replacement:
    document = manifests.read_manifest(name, FORMAT)
    return described(name, document["old"], document["new"])


def is_stored(name: str, sha256: str) -> bool:
    with suppress(DamagedExport):
        return hashlib.sha256(storage.read(name)).hexdigest() == sha256
    return False


def switched() -> QuerySet[Replacement]:
    return Replacement.objects.exclude(switched_at=None)


def attempts() -> QuerySet[Replacement]:
    """Those under way, those that came to nothing, and those that were lost after the switch."""
    return Replacement.objects.filter(switched_at=None)


def reverted() -> QuerySet[Replacement]:
    return attempts().exclude(reverted_at=None)


def is_of_a_removed_export(name: str) -> bool:
    return ExportFile.objects.filter(name=name, export__removed_at__isnull=False).exists()


def is_given_up(name: str) -> bool:
    """Whether this file's deletion is decided, so that no hold can keep it."""
    return switched().filter(old_name=name).exists() or is_of_a_removed_export(name)


def is_needed_no_more(name: str) -> bool:
    gone = Q(export__removed_at__isnull=False) | Q(cleared_at__isnull=False)
    return ExportFile.objects.filter(gone, name=name).exists()


def is_a_replacement(file: ExportFile) -> bool:
    """If so, a row that its batch deleted and that it lacks was erased."""
    return switched().filter(new_name=file.name).exists()


class Succession:
    """The replacements that count in one folder, as they are now."""

    def __init__(self, folder: str) -> None:
        self._steps = switched().filter(new_name__startswith=f"{folder}/")
        self._next = dict(self._steps.values_list("old_name", "new_name"))

    def replaced_since(self, name: str) -> list[str]:
        """This file and its successors, less the one that counts."""
        return [name, *self.replaced_since(self._next[name])] if name in self._next else []

    def latest(self, name: str) -> str:
        while name in self._next:
            name = self._next[name]
        return name

    def leading_to(self, files: list[ExportFile]) -> list[Replacement]:
        ends = {file.name for file in files}
        return [step for step in self._steps.order_by("pk") if self.latest(step.new_name) in ends]


def switch(replacement: Replacement) -> bool:
    """From here on the new file stands for the old. The caller holds the console's lock.

    False if the attempt was abandoned meanwhile, or its export removed.
    """
    return not is_of_a_removed_export(replacement.old_name) and _switch(replacement)


def abandon(attempt: Replacement) -> bool:
    """Before its file is deleted, so that no worker can still switch to it. False if one just has."""
    return bool(attempts().filter(pk=attempt.pk).update(abandoned_at=timezone.now()))


def _switch(replacement: Replacement) -> bool:
    attempt = attempts().filter(pk=replacement.pk, abandoned_at=None)
    if not attempt.update(switched_at=timezone.now(), reverted_at=None, cleared_at=None):
        return False
    subject = _stand_in(replacement.old_name, replacement.new_name, replacement.new)
    details = {"erasure": replacement.request_id, "row_count": replacement.erased_rows}
    record(WORKER, REPLACE_FILE, subject, before=replacement.old, after=replacement.new, details=details)
    return True


def _stand_in(name: str, other: str, listing: dict[str, Any]) -> Subject:
    """Makes `other`, which has just been read back, the file that counts."""
    UnknownFile.objects.filter(name=other).delete()
    UnknownFile.objects.filter(name=name).update(name=other)
    if (file := ExportFile.objects.select_related("export").filter(name=name).first()) is None:
        return Subject("export", names.run_of_file(name), name)
    damage.note_intact(file)
    file.name, file.sha256, file.size = other, listing["sha256"], listing["size"]
    file.row_count, file.encryption_key = listing["row_count"], listing["encryption_key"] or ""
    file.cleared_at = None
    file.save()
    Export.objects.filter(pk=file.export_id).update(revision=F("revision") + 1)
    return file.export.subject


def follow(file: ExportFile) -> bool:
    """For a file that is missing. True if another now stands for it, which `file` then describes."""
    missing = file.name
    file.refresh_from_db()
    if file.name == missing:
        learn_of_replacements(storage.files_beside(missing))
        file.refresh_from_db()
    return file.name != missing


def learn_of_replacements(present: list[str]) -> None:
    """Brings the console into line with one folder's files, after either was restored from a backup."""
    if present:
        _follow_records(present)
        _revert_lost(present)


def _follow_records(present: list[str]) -> None:
    """Switch as the records say, where a restored console has forgotten to.

    A record is signed before the switch, so it counts only once the old file is gone or the new is listed.
    """
    if not (records := _records_not_acted_on(present)):
        return
    there = set(present)
    listed = there & manifests.listed_files(present)
    later = {each.new_name for each in records}
    for name, sha256 in {each.old_name: each.old["sha256"] for each in records}.items():
        if name in later:  # a chain is followed from its start
            continue
        chain = _chain(name, sha256, records, listed)
        if name not in there:
            _adopt(chain or _chain(name, sha256, records, there))
        elif chain and is_stored(chain[-1].new_name, chain[-1].new["sha256"]):
            _adopt(chain)


def _records_not_acted_on(present: list[str]) -> list[Replacement]:
    """The newest first, since an attempt that was given up is older than the one that counted."""
    if not (stored := set(filter(names.is_record, present))):
        return []
    in_folder = Replacement.objects.filter(new_name__startswith=f"{names.folder_of_file(present[0])}/")
    settled = in_folder.exclude(switched_at=None, abandoned_at=None).values_list("record_name", flat=True)
    found = []
    for name in sorted(stored - set(settled), reverse=True):
        with suppress(DamagedExport):
            found.append(_read_record(name))
    return found


def _chain(name: str, sha256: str, records: list[Replacement], ends: set[str]) -> list[Replacement]:
    """From this file to one of `ends`. Empty if there is no such way."""
    for step in records:
        if (step.old_name, step.old["sha256"]) == (name, sha256):
            if step.new_name in ends:
                return [step]
            if rest := _chain(step.new_name, step.new["sha256"], records, ends):
                return [step, *rest]
    return []


def _adopt(chain: list[Replacement]) -> None:
    for step in chain:
        with serialized():
            if switched().filter(old_name=step.old_name).exclude(new_name=step.new_name).exists():
                return
            known = ExportFile.objects.filter(name=step.old_name)
            if known.exclude(sha256=step.old["sha256"], cleared_at=None).exists():
                return
            if (intent := Replacement.objects.filter(new_name=step.new_name).first()) is None:
                step.save()
            if not (_switch(intent or step) or switched().filter(new_name=step.new_name).exists()):
                return


def _revert_lost(present: list[str]) -> None:
    """Where a replacement is missing and an earlier file is intact, that is the other rows' only copy."""
    succession, there = Succession(names.folder_of_file(present[0])), set(present)
    chains = [succession.replaced_since(name) for name in present]
    for chain in sorted(filter(None, chains), key=len):  # the latest has the fewest erased rows
        if succession.latest(chain[0]) in there:
            continue
        pulse.beat()
        steps = list(switched().filter(old_name__in=chain).order_by("pk"))
        try:
            if len(steps) == len(chain) and _can_revert(steps):
                _revert(steps)
        except StorageUnavailable:
            raise
        except ExportError:  # a file that cannot be read is not shown to be missing, or intact
            continue


def _can_revert(steps: list[Replacement]) -> bool:
    """By reading, since the listing may be older than the switch."""
    first, last = steps[0], steps[-1]
    return (
        not is_needed_no_more(last.new_name)
        and not any(is_stored(step.new_name, step.new["sha256"]) for step in steps)
        and is_stored(first.old_name, first.old["sha256"])
    )


def _revert(steps: list[Replacement]) -> None:
    """They become attempts again, so their records still count if the later files are put back."""
    first, last, now = steps[0], steps[-1], timezone.now()
    with serialized():
        own = switched().filter(pk__in=[step.pk for step in steps])
        if own.count() < len(steps) or is_given_up(last.new_name) or is_needed_no_more(last.new_name):
            return
        own.update(switched_at=None, reverted_at=now)
        subject = _stand_in(last.new_name, first.old_name, first.old)
        leftovers.forget(first.old_name)
        run_id = names.run_of_file(first.old_name)
        damage.verify_soon(Export.objects.filter(run_id=run_id))  # which writes its manifest anew
        details = {
            "erasures": sorted({step.request_id for step in steps if step.request_id}),
            "row_count": sum(step.erased_rows for step in steps),
        }
        record(WORKER, REVERT_FILE, subject, before=last.new, after=first.old, details=details)
        _tell_of_revert(run_id)


@in_installation_language()
def _tell_of_revert(run_id: int) -> None:
    export = Export.objects.filter(run_id=run_id).first()
    notify(
        event="export.reverted",
        title=_("Erased rows are back in the export of run %(run)s") % {"run": run_id},
        body=_(
            "A file that an erasure wrote is missing, so the console uses the earlier file that it found. "
            "A restore still skips the erased rows. Request the erasure again."
        ),
        path=export.get_absolute_url() if export else reverse("exports:list"),
        people=damage.keepers(),
        once=f"export.reverted:{run_id}:{timezone.now():%Y%m%d%H}",
    )
