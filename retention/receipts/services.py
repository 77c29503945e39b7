"""The receipt of a run that deleted DLQ rows. It stands alone, and outlives the export and frozen rows."""

import hashlib
import json
from typing import Any

from django.conf import settings
from django.db.models import Count, Max, Min, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.canonical import digest_of
from approvals.errors import Conflict
from approvals.models import Request
from retention.audit.actions import ISSUE_RECEIPT
from retention.audit.models import Entry
from retention.audit.recording import record, serialized
from retention.core.actors import WORKER
from retention.core.times import iso_or_none
from retention.exports import manifests
from retention.exports.models import Export
from retention.exports.removal import kept_until
from retention.keys.signing import sign
from retention.receipts.checking import FORMAT, VERSION
from retention.receipts.models import Receipt
from retention.runs import frozen
from retention.runs.earlier_copies import earlier_copies_of
from retention.runs.models import BatchState, Run
from retention.store.filters import fold
from retention.store.tables import Table


def earns_receipt(run: Run) -> bool:
    return run.table == Table.DLQ and run.perhaps_deleted > 0


def receipt_of(run_id: int, edition: int | None = None) -> Receipt:
    """The latest edition, unless another is named."""
    run = Run.objects.get(pk=run_id)
    if edition is not None:
        return run.receipts.get(edition=edition)
    if receipt := run.receipts.order_by("edition").last():
        return receipt
    if earns_receipt(run):
        message = _("Run %(run)s has no receipt yet. The worker issues it once the run has ended.")
        raise Conflict(message % {"run": run.pk}, "not_issued_yet")
    raise Conflict(
        _("Run %(run)s deleted no DLQ rows, so it has no receipt.") % {"run": run.pk}, "no_receipt"
    )


def issue_receipt(run: Run, **signal: Any) -> None:
    """One for each time the run ends. The runner repeats its signal until this has returned."""
    if not earns_receipt(run) or run.receipts.filter(entry_id=run.entry_id or 0).exists():
        return
    # Outside the lock, since counting a million rows takes a moment.
    document = _document(run)
    with serialized():
        now = Run.objects.get(pk=run.pk)
        moved_on = (now.entry_id, now.state, now.deleted) != (run.entry_id, run.state, run.deleted)
        if moved_on or run.receipts.filter(entry_id=run.entry_id or 0).exists():
            return
        edition, issued_at = run.receipts.count() + 1, timezone.now()
        # ASCII only, so that no editor or mail program can change it by re-encoding.
        text = (
            json.dumps(sign({**document, "edition": edition, "issued_at": iso_or_none(issued_at)}), indent=2)
            + "\n"
        )
        Receipt.objects.create(run=run, edition=edition, entry_id=run.entry_id or 0, text=text)
        details = {"edition": edition, "sha256": hashlib.sha256(text.encode()).hexdigest()}
        record(WORKER, ISSUE_RECEIPT, run.subject, details=details)


def _document(run: Run) -> dict[str, Any]:
    entry = Entry.objects.get(pk=run.entry_id or 0)
    return {
        "format": FORMAT,
        "version": VERSION,
        "environment": settings.RETENTION_ENVIRONMENT,
        "store": run.store,
        "run": {
            "id": run.pk,
            "kind": run.kind,
            "table": run.table,
            "state": run.state,
            "started_by": run.started_by.username if run.started_by else None,
            "started_at": iso_or_none(run.started_at),
            "finished_at": iso_or_none(run.finished_at),
            "cutoff": iso_or_none(run.cutoff),
            "max_rows": run.max_rows,
        },
        "terms": {name: value for name, value in run.terms.items() if name != "store"},
        "safeguards": run.safeguards,
        "request": authority_of(run.approval),
        "totals": _totals(run),
        "export": _export(run),
        "earlier_copies": _earlier_copies(run),
        "audit": {"entry": entry.id, "hash": entry.hash, "thread": run.thread},
    }


def authority_of(request: Request | None) -> dict[str, Any] | None:
    if request is None:
        return None
    return {
        "id": request.pk,
        "kind": request.kind,
        "requested_by": request.requester.username,
        "requested_at": iso_or_none(request.created_at),
        "reason": request.reason,
        "digest": request.final_digest,
        "row_count": request.findings.get("row_count"),
        "approvals_required": request.final_quorum,
        "approvals": [
            {"by": vote.decider.username, "at": iso_or_none(vote.created_at), "comment": vote.comment}
            for vote in decisions.approvals(request)
        ],
    }


def _totals(run: Run) -> dict[str, Any]:
    groups = list(
        frozen.deleted_rows(run)
        .values("queue")
        .annotate(rows=Count("seq"), oldest=Min("at"), newest=Max("at"))
        .order_by("queue")
    )
    queues: dict[str, dict[str, Any]] = {}
    for group in groups:
        queues.setdefault(fold(group["queue"]), {"queue": group["queue"], "rows": 0})["rows"] += group["rows"]
    recovered = run.batches.filter(state=BatchState.DONE, recovered=True)
    return {
        "deleted": run.deleted,
        "recovered": recovered.aggregate(rows=Sum("size", default=0))["rows"],
        "skipped": run.skipped,
        "not_reached": run.not_reached,
        "queues": sorted(queues.values(), key=lambda queue: -queue["rows"]),
        "oldest": min((group["oldest"] for group in groups), default=None),
        "newest": max((group["newest"] for group in groups), default=None),
    }


def _export(run: Run) -> dict[str, Any] | None:
    export = Export.objects.filter(run_id=run.pk).first()
    if export is None or not (files := [manifests.listing(file) for file in export.kept_files()]):
        return None
    return {
        "row_count": sum(file["row_count"] for file in files),
        "size": sum(file["size"] for file in files),
        "kept_until": iso_or_none(export.removed_at or kept_until(export)),
        "files_digest": digest_of(files),
        "files": files,
    }


def _earlier_copies(run: Run) -> list[dict[str, Any]]:
    if frozen.count_exported(run) == run.perhaps_deleted:
        return []
    return [copy._asdict() | {"kept_until": iso_or_none(copy.kept_until)} for copy in earlier_copies_of(run)]
