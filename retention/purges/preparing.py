"""Freezing a purge's rows, in slices. A page is added only where the last ended, so duplicates do no harm."""

from datetime import timedelta
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import services
from approvals.models import State
from retention.audit.recording import serialized
from retention.core.times import not_within
from retention.policies.coverage import Coverage
from retention.policies.pin import is_for_pinned_store, pinned
from retention.purges.findings import findings_of
from retention.purges.models import Preparation
from retention.runs import frozen
from retention.runs.causes import Cause
from retention.store.connection import open_store
from retention.store.errors import StoreError, StoreUnavailable
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.rows import Position, Row
from retention.store.tables import Table
from retention.worker import pulse
from retention.worker.queue import enqueue

_PAGE = 4000
_SLICE_SECONDS = 10
_STATEMENT_SECONDS = 120
_LOST_AFTER = timedelta(seconds=30)
_GIVE_UP_AFTER = timedelta(minutes=10)
# More than an outage takes to be given up on, so these ended with no error at all.
_MOST_ATTEMPTS = 25


def prepare(request_id: int) -> None:
    preparation = _unfinished().filter(rowset__request=request_id).first()
    if preparation is None:
        return
    if preparation.attempts >= _MOST_ATTEMPTS and _has_stalled(preparation):
        _conclude(request_id, why=str(Cause.KEEPS_DYING.label))
        return
    Preparation.objects.filter(pk=preparation.pk).update(attempts=F("attempts") + 1)
    try:
        with open_store(time_limit=_STATEMENT_SECONDS) as store:
            _prepare(store, preparation, request_id)
    except StoreError as error:
        if not isinstance(error, StoreUnavailable) or _has_stalled(preparation):
            _conclude(request_id, why=str(error))
    except Exception:
        if _has_stalled(preparation):
            _conclude(request_id, why=str(Cause.BUG.label))
        raise


def wake_stalled_preparations() -> None:
    now = timezone.now()
    unheeded = Q(nudged_at=None) | not_within("nudged_at", _LOST_AFTER)
    for preparation in _unfinished().filter(not_within("advanced_at", _LOST_AFTER), unheeded):
        Preparation.objects.filter(pk=preparation.pk).update(nudged_at=now)
        enqueue(prepare, preparation.rowset.request_id or 0)


def _has_stalled(preparation: Preparation) -> bool:
    return timezone.now() - preparation.advanced_at > _GIVE_UP_AFTER


def _unfinished() -> QuerySet[Preparation]:
    return Preparation.objects.filter(rowset__request__state=State.PREPARING).select_related(
        "rowset__request"
    )


def _prepare(store: JobStore, preparation: Preparation, request_id: int) -> None:
    assert preparation.rowset.request
    if store.identity() != pinned() or not is_for_pinned_store(preparation.rowset.request):
        _conclude(request_id, why=_("The job store is no longer the one that this request was made for."))
        return
    selection = Selection(Table.DLQ, Filter.from_json(preparation.filter), preparation.cutoff)
    coverage, deadline = Coverage.of(Table.DLQ), monotonic() + _SLICE_SECONDS
    while not preparation.scanned:
        if monotonic() > deadline or pulse.stopping():
            enqueue(prepare, request_id)
            return
        after = Position(*preparation.position) if preparation.position else None
        rows = store.scan(selection, after=after, limit=_PAGE, versions=True)
        if not _add_page(preparation, rows, coverage.held_keys(rows)):
            return
    findings = findings_of(store, preparation)
    _conclude(
        request_id, findings=findings, why="" if findings["row_count"] else _why_none(findings["left_out"])
    )


@transaction.atomic
def _add_page(preparation: Preparation, rows: list[Row], held: set[str]) -> bool:
    """False if the request was cancelled, or a duplicate task has got ahead."""
    stored = Preparation.objects.select_for_update().get(pk=preparation.pk)
    if (
        stored.scanned
        or stored.position != preparation.position
        or not _unfinished().filter(pk=stored.pk).exists()
    ):
        return False
    chosen = [row for row in rows if row.key not in held]
    frozen.append(preparation.rowset, chosen)
    preparation.attempts = 0
    preparation.held += len(held)
    preparation.position = list(rows[-1].position) if rows else preparation.position
    preparation.scanned, preparation.advanced_at = len(rows) < _PAGE, timezone.now()
    preparation.save(update_fields=["attempts", "held", "position", "scanned", "advanced_at"])
    return True


def _conclude(request_id: int, *, why: str, findings: dict[str, Any] | None = None) -> None:
    with serialized():
        if not _unfinished().filter(rowset__request=request_id).exists():
            return
        if why:
            services.fail(request_id, why=why, findings=findings)
        else:
            services.submit(request_id, findings=findings or {})


def _why_none(left_out: dict[str, int]) -> str:
    if not any(left_out.values()):
        return _("No row of the DLQ matches this filter.")
    message = _(
        "No row that matches may be purged. Younger than the minimum: %(too_young)d. Under a hold: %(held)d."
    )
    return message % left_out
