"""The signed statement of how an erasure ended. It names the reference, and never a value or a job."""

import hashlib
import json
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.audit.actions import BEGIN_DOWNLOAD, ISSUE_CERTIFICATE
from retention.audit.models import Entry, Outcome
from retention.audit.recording import record
from retention.core.actors import WORKER
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.core.times import iso_or_none
from retention.erasures import outcome
from retention.erasures.models import TABLES, Certificate, Erasure
from retention.exports import names
from retention.keys.signing import sign
from retention.receipts.checking import CERTIFICATE_FORMAT, VERSIONS
from retention.receipts.services import authority_of
from retention.runs.models import Run

OUT_OF_REACH = ("active_jobs", "backups", "downloaded_copies")


def certificate_of(erasure: Erasure, edition: int | None = None) -> Certificate:
    """The latest edition, unless another is named."""
    if edition is not None:
        return erasure.certificates.get(edition=edition)
    if certificate := erasure.certificates.order_by("edition").last():
        return certificate
    raise Conflict(
        _("This erasure has no certificate. One is issued when an approved erasure ends."), "not_issued_yet"
    )


def issue_certificate(erasure: Erasure) -> None:
    """For its latest end, unless that has one. The caller holds the console's lock."""
    if erasure.entry_id is None or erasure.certificates.filter(entry_id=erasure.entry_id).exists():
        return
    edition = erasure.certificates.count() + 1
    text = json.dumps(sign(_document(erasure, edition)), indent=2) + "\n"
    erasure.certificates.create(edition=edition, entry_id=erasure.entry_id, text=text)
    details = {"edition": edition, "sha256": hashlib.sha256(text.encode()).hexdigest()}
    record(WORKER, ISSUE_CERTIFICATE, erasure.subject, details=details)


def _document(erasure: Erasure, edition: int) -> dict[str, Any]:
    terms, found = erasure.terms, erasure.request.findings
    entry, was_scanned = Entry.objects.get(pk=erasure.entry_id or 0), erasure.remaining is not None
    second_scan = {
        "began_at": erasure.scan_began_at.isoformat(),
        "rows_read": erasure.rows_read,
        "files_read": erasure.files_read,
    }
    return {
        "format": CERTIFICATE_FORMAT,
        "version": VERSIONS[CERTIFICATE_FORMAT],
        "edition": edition,
        "issued_at": timezone.now().isoformat(),
        "environment": settings.RETENTION_ENVIRONMENT,
        "store": terms.store,
        "reference": terms.reference,
        "state": erasure.state,
        "finished_at": iso_or_none(erasure.finished_at),
        "problem": erasure.problem or None,
        "request": authority_of(erasure.request),
        "searched": {
            "value_count": terms.value_count,
            "columns": {table.value: table.text_columns for table in TABLES},
        },
        "found": found["found"],
        "left_out": found["left_out"],
        "erased": outcome.erased_by(erasure),
        "second_scan": second_scan if was_scanned else None,
        "remaining": erasure.remaining,
        "holds": erasure.hold_ids if was_scanned else [],
        "files_in_the_way": outcome.files_in_the_way(erasure),
        "runs": [
            {
                "id": run.pk,
                "table": run.table,
                "state": run.state,
                "deleted": run.deleted,
                "skipped": run.skipped,
            }
            for run in Run.objects.filter(erasure=erasure.pk).order_by("pk")
        ],
        "replacements": [
            {
                "record": each.record_name,
                "old": each.old,
                "new": each.new,
                "old_removed": bool(each.cleared_at),
            }
            for each in outcome.replacements_of(erasure)
        ],
        "out_of_reach": list(OUT_OF_REACH),
        "downloads": _downloads(erasure),
        "audit": {"entry": entry.id, "hash": entry.hash, "thread": erasure.subject.thread},
    }


def _downloads(erasure: Erasure) -> list[dict[str, Any]]:
    """Of the exports that had matching rows. Whoever took one has a copy that we cannot reach."""
    files = erasure.matches.exclude(file="").values_list("file", flat=True).distinct()
    subjects = sorted({f"export:{names.run_of_file(name)}" for name in files})
    begun = Entry.objects.filter(action=BEGIN_DOWNLOAD.code, outcome=Outcome.OK).order_by("id")
    return [
        {"run": int(entry.subject.partition(":")[2]), "by": entry.actor, "at": iso_or_none(entry.at)}
        for part in chunks(subjects, PARAMETERS_PER_QUERY)
        for entry in begun.filter(subject__in=part)
    ]
