"""Reading and writing frozen rows."""

from collections.abc import Iterable, Iterator, Sequence

from django.db.models import F, Min, QuerySet, Sum

from retention.core.bulk import insert_many
from retention.core.chunks import PARAMETERS_PER_QUERY, chunks
from retention.policies.models import FOLDED_KEY_LENGTH
from retention.runs.models import Batch, BatchState, FrozenRow, RowSet, Run, Skip
from retention.store.filters import Filter, fold
from retention.store.rows import Row

Numbered = list[tuple[int, Row]]  # rows with their `seq`
_FIELDS = ("key", "at", "queue", "type", "reason", "digest")
_PAGE = 4000


def append(rowset: RowSet, rows: Sequence[Row]) -> None:
    """The caller holds a lock that keeps other writers off this row set."""
    insert_many(
        FrozenRow,
        ("rowset_id", "seq", "folded_key", "skipped", *_FIELDS),
        (
            (rowset.pk, seq, fold(row.key)[:FOLDED_KEY_LENGTH], "", *row[: len(_FIELDS)])
            for seq, row in enumerate(rows, rowset.last_seq + 1)
        ),
    )
    rowset.last_seq += len(rows)
    rowset.save(update_fields=["last_seq"])


def between(rowset_id: int, first_seq: int, last_seq: int) -> Numbered:
    """The rows of a span that are not skipped."""
    return _numbered(_unskipped(rowset_id).filter(seq__range=(first_seq, last_seq)))


def next_after(rowset: RowSet, seq: int, limit: int) -> Numbered:
    # A closed span keeps the plan an index range even while the table's statistics are behind.
    if rows := between(rowset.pk, seq + 1, seq + limit):
        return rows
    following = _unskipped(rowset.pk).filter(seq__gt=seq).aggregate(seq=Min("seq"))["seq"]
    return [] if following is None else between(rowset.pk, following, following + limit - 1)


def mark_skipped(run: Run, skips: dict[int, Skip]) -> None:
    """Counts them on the run, which the caller saves."""
    for reason in set(skips.values()):
        seqs = [seq for seq, skip in skips.items() if skip == reason]
        for part in chunks(seqs, PARAMETERS_PER_QUERY):
            FrozenRow.objects.filter(rowset_id=run.rowset_id or 0, seq__in=part).update(skipped=reason)
        count_skipped(run, reason, len(seqs))


def count_skipped(run: Run, reason: Skip, rows: int) -> None:
    if rows:
        run.skips[reason.value] = run.skips.get(reason.value, 0) + rows


def take_up_again(run: Run, reasons: Iterable[Skip]) -> None:
    """Move skipped rows to the end of the set, where the run meets them like any others. The caller saves."""
    if run.rowset is None:
        return
    rows = run.rowset.rows.filter(skipped__in=list(reasons))
    if (first := rows.aggregate(seq=Min("seq"))["seq"]) is not None:
        shift = run.rowset.last_seq + 1 - first
        rows.update(seq=F("seq") + shift, skipped="")
        run.rowset.last_seq += shift
        run.rowset.save(update_fields=["last_seq"])
    run.skips = {reason: count for reason, count in run.skips.items() if reason not in reasons}


def deleted_by(run: Run, chosen: Filter, *, after_seq: int = 0) -> Iterator[tuple[int, Numbered]]:
    """Pages of the rows that a run deleted and that match, each with the `seq` that it reaches."""
    if run.rowset is None:
        return
    if 0 < len(chosen.ids) <= PARAMETERS_PER_QUERY:
        named = _unskipped(run.rowset.pk).filter(folded_key__in=[fold(key) for key in chosen.ids])
        rows = [pair for pair in _numbered(named) if after_seq < pair[0] <= run.done_seq]
        yield run.done_seq, [(seq, row) for seq, row in rows if chosen.matches(row)]
        return
    while after_seq < run.done_seq and (page := next_after(run.rowset, after_seq, _PAGE)):
        after_seq = min(page[-1][0], run.done_seq)
        yield after_seq, [(seq, row) for seq, row in page if seq <= after_seq and chosen.matches(row)]


def deleted_rows(run: Run) -> QuerySet[FrozenRow]:
    return _unskipped(run.rowset_id or 0).filter(seq__lte=run.done_seq)


def count_exported(run: Run) -> int:
    """Fewer than it deleted, if exporting was switched on or off while it ran."""
    exported = run.batches.filter(state=BatchState.DONE, file__isnull=False)
    return exported.aggregate(rows=Sum("size", default=0))["rows"]


def without_the_unexported(run: Run, rows: Numbered) -> Numbered:
    """Of a page of the rows that a run deleted, those that have a copy."""
    if not rows:
        return rows
    unexported = run.batches.filter(
        state=BatchState.DONE, file=None, last_seq__gte=rows[0][0], first_seq__lte=rows[-1][0]
    )
    spans = [(first or 0, last or 0) for first, last in unexported.values_list("first_seq", "last_seq")]
    return [(seq, row) for seq, row in rows if not any(first <= seq <= last for first, last in spans)]


def batch_that_deleted(run: Run, seq: int) -> Batch | None:
    """For a frozen row that is not skipped."""
    batch = run.batches.filter(state=BatchState.DONE, last_seq__gte=seq).order_by("last_seq").first()
    return batch if batch and batch.first_seq is not None and batch.first_seq <= seq else None


def _unskipped(rowset_id: int) -> QuerySet[FrozenRow]:
    return FrozenRow.objects.filter(rowset_id=rowset_id, skipped="")


def _numbered(rows: QuerySet[FrozenRow]) -> Numbered:
    return [(values[0], Row(*values[1:])) for values in rows.order_by("seq").values_list("seq", *_FIELDS)]
