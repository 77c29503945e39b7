"""What the approver of a purge is shown about its frozen rows. It is part of the request's digest."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from approvals.models import Request, State
from retention.policies import additions
from retention.purges.models import Preparation
from retention.runs import frozen
from retention.runs.models import FrozenRow, RowSet
from retention.runs.sealing import digest_of_rows
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.stamps import from_stamp, to_stamp
from retention.store.tables import Table

RECENT = timedelta(days=7)
_MOST_GROUPS = 50
_SAMPLE_SIZE = 10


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
    return {
        "row_count": rowset.last_seq,
        "rows_digest": digest_of_rows(rowset),
        "rows_digest_version": 2,
        "losses": additions.losses_of(additions.observe(store, Table.DLQ)),
        "left_out": {"held": preparation.held, "too_young": _too_young(store, preparation)},
        "oldest": min((group["oldest"] for group in groups), default=None),
        "newest": max((group["newest"] for group in groups), default=None),
        "recent_rows": sum(group["recent"] for group in groups),
        "table_rows": max(store.table_size(Table.DLQ).rows, rowset.last_seq),
        "queues": _by_queue(groups),
        "groups": [{k: g[k] for k in ("queue", "type", "reason", "rows")} for g in groups[:_MOST_GROUPS]],
        "group_count": len(groups),
        "sample": _sample(rowset),
        "overlaps": _overlaps(rowset),
    }


def _too_young(store: JobStore, preparation: Preparation) -> int:
    chosen, cutoff = Filter.from_json(preparation.filter), from_stamp(preparation.cutoff)
    return store.count(Selection(Table.DLQ, replace(chosen, after=max(chosen.after or cutoff, cutoff))))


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


def _overlaps(rowset: RowSet) -> list[dict[str, int]]:
    """Pending purges that froze some of the same jobs."""
    overlaps = []
    for other in Request.objects.filter(kind="purge", state=State.PENDING).order_by("pk").only("pk"):
        theirs = FrozenRow.objects.filter(rowset_id=other.rowset.pk).values("folded_key")
        if shared := rowset.rows.filter(folded_key__in=theirs).count():
            overlaps.append({"request": other.pk, "rows": shared})
    return overlaps
