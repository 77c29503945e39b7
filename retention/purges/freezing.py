"""Freezing a purge's rows, in slices. A page is added only where the last ended, so duplicates do no harm."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Max, Min, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import services
from approvals.models import State
from retention.audit.recording import serialized
from retention.causes.models import RootCause
from retention.clocks.services import safe_now
from retention.core.periods import longest
from retention.core.times import not_within
from retention.holds.coverage import Coverage
from retention.policies.conditions import Conditions
from retention.policies.rules import Rules
from retention.purges.causes import cause_findings
from retention.purges.early import early_findings
from retention.purges.models import Preparation
from retention.purges.overlaps import overlaps_of
from retention.purges.reading import Page, count_left_out, read_pages
from retention.runs import frozen
from retention.runs.engine.pacer import paced_reads
from retention.runs.engine.sealing import Chain
from retention.runs.errors import Cause, Wait
from retention.runs.models import RowSet
from retention.store import additions
from retention.store.connection import open_store
from retention.store.errors import StoreError, StoreUnavailable
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.pin import is_for_pinned_store, pinned
from retention.store.rows import Position, from_stamp, to_stamp
from retention.store.tables import Table
from retention.worker import pulse
from retention.worker.queue import Task, enqueue

_PAGE = 4000
_SLICE_SECONDS = 10
_STATEMENT_SECONDS = 120
_LOST_AFTER = timedelta(seconds=30)
_GIVE_UP_AFTER = timedelta(minutes=10)
# More than an outage takes to be given up on, so these ended with no error at all.
_MOST_ATTEMPTS = 25
_OUT_OF_TIME = object()

RECENT = timedelta(days=7)
_MOST_GROUPS = 50
_SAMPLE_SIZE = 10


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
    except Wait:
        # Giving way to the queue is no stall. `wake_stalled_preparations` brings it back.
        Preparation.objects.filter(pk=preparation.pk).update(attempts=0, advanced_at=timezone.now())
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
        enqueue(Task.FREEZE_PURGE, preparation.rowset.request_id or 0)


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
    coverage, deadline = Coverage.of(Table.DLQ, safe_now(store)), monotonic() + _SLICE_SECONDS

    def has_time() -> bool:
        return monotonic() <= deadline and not pulse.stopping()

    # By cause it may read the text of the whole DLQ for a few rows. Any other purge reads only its own.
    steps = paced_reads(store, has_time) if selection.filter.causes else iter(has_time, False)
    after, is_ours = Position(*preparation.position) if preparation.position else None, True
    chain = _chain_of(preparation)

    def freeze(page: Page) -> None:
        nonlocal is_ours
        RootCause.remember(page.verdicts)  # the index may not have met them yet, and pages need their labels
        is_ours = _add_page(preparation, page, coverage.held_keys(page.rows), chain)

    pages = read_pages(store, selection, freeze, after=after, limit=_PAGE)
    while not preparation.scanned:
        if next(steps, _OUT_OF_TIME) is _OUT_OF_TIME:
            enqueue(Task.FREEZE_PURGE, request_id)
            return
        next(pages)
        if not is_ours:
            return
    findings = findings_of(store, preparation)
    _conclude(
        request_id, findings=findings, why="" if findings["row_count"] else _why_none(findings["left_out"])
    )


@transaction.atomic
def _add_page(preparation: Preparation, page: Page, held: set[str], chain: Chain) -> bool:
    """False if the request was cancelled, or a duplicate task has got ahead."""
    stored = Preparation.objects.select_for_update().get(pk=preparation.pk)
    if (
        stored.scanned
        or stored.position != preparation.position
        or not _unfinished().filter(pk=stored.pk).exists()
    ):
        return False
    chosen = [row for row in page.rows if row.key not in held]
    frozen.append(preparation.rowset, chosen)
    if preparation.byte_count is not None:
        preparation.byte_count += sum(row.size for row in chosen)
    chain.add((row.key, row.at, row.digest) for row in chosen)
    preparation.digest, preparation.digested = chain.digest, chain.digested
    preparation.causes = stored.causes or {}
    times = defaultdict(list)
    for row, cause in zip(page.rows, page.verdicts, strict=True):
        if row.key not in held:
            times[cause.id].append(row.at)
    for id, own in times.items():
        rows, oldest = preparation.causes.get(id, (0, own[0]))
        preparation.causes[id] = [rows + len(own), min(oldest, *own)]
    preparation.attempts = 0
    preparation.held += len(held)
    preparation.position = list(page.position) if page.position else None
    preparation.scanned, preparation.advanced_at = page.is_last, timezone.now()
    preparation.save(
        update_fields=[
            *("attempts", "byte_count", "causes", "digest", "digested"),
            *("held", "position", "scanned", "advanced_at"),
        ]
    )
    return True


def _chain_of(preparation: Preparation) -> Chain:
    rest = preparation.rowset.rows.filter(seq__range=(preparation.digested + 1, preparation.rowset.last_seq))
    return Chain(preparation.digest, preparation.digested).add_stored(rest)


def _conclude(request_id: int, *, why: str, findings: dict[str, Any] | None = None) -> None:
    with serialized():
        if not _unfinished().filter(rowset__request=request_id).exists():
            return
        Preparation.objects.filter(rowset__request=request_id).update(causes=None)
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


def findings_of(store: JobStore, preparation: Preparation) -> dict[str, Any]:
    rowset = preparation.rowset
    groups = list(
        rowset.rows.values("queue", "type", "reason")
        .annotate(
            rows=Count("seq"),
            oldest=Min("at"),
            newest=Max("at"),
            recent=Count("seq", filter=Q(at__gte=to_stamp(timezone.now() - RECENT))),
        )
        .order_by()
    )
    groups.sort(key=lambda group: (-group["rows"], group["queue"], group["type"]))
    rules = Rules.of(Table.DLQ)
    fates = (rules.fate(Conditions(group["queue"], group["type"], group["reason"])) for group in groups)
    return {
        "row_count": rowset.last_seq,
        "byte_count": preparation.byte_count,
        "rows_digest": _chain_of(preparation).ended(),
        "rows_digest_version": 2,
        "losses": additions.losses_of(additions.observe(store, Table.DLQ)),
        "left_out": {"held": preparation.held, "too_young": _too_young(store, preparation)},
        "oldest": min((group["oldest"] for group in groups), default=None),
        "newest": max((group["newest"] for group in groups), default=None),
        "recent_rows": sum(group["recent"] for group in groups),
        "younger_than_policy": early_findings(rowset.request_id or 0, rules, safe_now(store)),
        "export_keep": longest(fate.export_keep for fate in fates),
        "table_rows": max(store.table_size(Table.DLQ).rows, rowset.last_seq),
        "queues": _by_queue(groups),
        "groups": [{k: g[k] for k in ("queue", "type", "reason", "rows")} for g in groups[:_MOST_GROUPS]],
        "group_count": len(groups),
        "sample": _sample(rowset),
        "overlaps": overlaps_of(rowset),
    } | _causes(preparation)


def _causes(preparation: Preparation) -> dict[str, Any]:
    """Nothing if an earlier release froze some of the rows, since part of the causes would pass for all."""
    tallies = (preparation.causes or {}).items()
    counts, oldest = {id: rows for id, (rows, _at) in tallies}, {id: at for id, (_rows, at) in tallies}
    is_whole = counts and sum(counts.values()) == preparation.rowset.last_seq
    return {"causes": cause_findings(counts, oldest)} if is_whole else {}


def _too_young(store: JobStore, preparation: Preparation) -> int:
    chosen, cutoff = Filter.from_json(preparation.filter), from_stamp(preparation.cutoff)
    young = replace(chosen, after=max(chosen.after or cutoff, cutoff))
    return count_left_out(store, Selection(Table.DLQ, young))


def _by_queue(groups: list[Any]) -> list[dict[str, Any]]:
    queues: dict[str, dict[str, Any]] = {}
    for group in groups:
        queues.setdefault(fold(group["queue"]), {"queue": group["queue"], "rows": 0})["rows"] += group["rows"]
    return sorted(queues.values(), key=lambda queue: -queue["rows"])


def _sample(rowset: RowSet) -> list[dict[str, Any]]:
    """Spread evenly from the oldest row to the newest."""
    seqs = sorted({1 + (rowset.last_seq - 1) * step // (_SAMPLE_SIZE - 1) for step in range(_SAMPLE_SIZE)})
    rows = [row for seq in seqs for _, row in frozen.between(rowset.pk, seq, seq)]
    return [{"id": r.key, "at": r.at, "queue": r.queue, "type": r.type, "reason": r.reason} for r in rows]
