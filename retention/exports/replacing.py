"""Taking rows out of a batch's file, by writing another without them.

The steps are `draft_replacement`, saving its intent, `write_replacement`, `replacements.switch` and
`remove_replaced`. Wherever a worker dies among them, the file that counts has every other row.
"""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.utils.translation import gettext_noop
from pyrage.x25519 import Identity

from retention.core.times import not_within
from retention.exports import codec, leftovers, manifests, names, replacements, storage, writing
from retention.exports.models import ExportFile, Leftover, Replacement
from retention.exports.reading import Opened
from retention.exports.removal import outdated_manifests, remove_file
from retention.storage.errors import ExportError, StorageUnavailable
from retention.store.tables import Table
from retention.worker.pulse import one_turn

# Until then, the run that switched is most likely about to remove the old file itself.
LEFT_TO_ITS_RUN = timedelta(minutes=5)


class Draft(NamedTuple):
    replacement: Replacement
    content: bytes
    plain: bytes
    key: Identity | None


def draft_replacement(
    name: str, table: Table, original: Opened, *, without: Collection[int], request_id: int
) -> Draft:
    """Stores nothing. `without` numbers rows from 0."""
    lines = [line for at, line in enumerate(original.lines.splitlines(keepends=True)) if at not in without]
    key, plain = writing.key_for_new_file(must_encrypt=name.endswith(".age")), b"".join(lines)
    content, run_id = codec.pack(plain, key), names.run_of_file(name)
    new_name = names.new_batch_name(run_id, table, encrypted=key is not None)
    old_key = ExportFile.objects.filter(name=name).values_list("encryption_key", flat=True).first()
    replacement = replacements.described(
        names.new_record_name(run_id),
        old=_listing(name, original.content, len(original.rows), old_key or ""),
        new=_listing(new_name, content, len(lines), str(key.to_public()) if key else ""),
    )
    replacement.request_id = request_id
    return Draft(replacement, content, plain, key)


def _listing(name: str, content: bytes, row_count: int, key: str) -> dict[str, Any]:
    sha256 = hashlib.sha256(content).hexdigest()
    return manifests.listing(
        ExportFile(name=name, sha256=sha256, size=len(content), row_count=row_count, encryption_key=key)
    )


def write_replacement(draft: Draft) -> None:
    """On return the new file and its signed record are durable, and have been read back."""
    replacement = draft.replacement
    writing.save_and_read_back(replacement.new_name, draft.content, draft.plain, draft.key)
    storage.save(replacement.record_name, replacements.signed_record(replacement))
    replacements.check_record(replacement)


def clear_attempt(attempt: Replacement) -> None:
    """Its file and then its record, whole or partly written."""
    for name in storage.files_beside(attempt.new_name):  # in the order of their names
        if name.startswith((attempt.new_name, attempt.record_name)):
            remove_file(name)


def is_only_to_be_removed(name: str) -> bool:
    """Whether no row relies on this file, so that it needs no replacement."""
    return (
        names.is_partial(name)
        or replacements.attempts().filter(new_name=name).exists()
        or replacements.is_of_a_removed_export(name)
        or leftovers.is_hidden(name)
    )


def remove_replaced(name: str) -> None:
    writing.write_manifest(names.run_of_file(name))  # none must go on listing a file that is gone
    for manifest in outdated_manifests(storage.files_beside(name)):
        with suppress(ExportError):  # it holds no rows
            remove_file(manifest)
    if not remove_file(name):
        message = gettext_noop("The export file %(name)s stays, because its replacement does not read back.")
        raise ExportError(message % {"name": name})


def finish_replacements() -> None:
    """Those whose run was stopped after the switch, and those that a restored console has learnt of."""
    has_time = one_turn()
    due = replacements.switched().filter(not_within("switched_at", LEFT_TO_ITS_RUN), cleared_at=None)
    untried = due.exclude(old_name__in=Leftover.objects.values("name"))
    for name in list(untried.order_by("?").values_list("old_name", flat=True)):
        if not has_time():
            return
        try:
            remove_replaced(name)
        except StorageUnavailable:  # it has an alert of its own
            return
        except ExportError:  # it is a leftover now, or waits for its replacement to be put back
            continue
