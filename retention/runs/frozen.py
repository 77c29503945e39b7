"""Reading and writing frozen rows."""

from collections.abc import Iterable, Iterator, Sequence

from django.db.models import F, Min, Q, QuerySet, Sum

from retention.core.bulk import PARAMETERS_PER_QUERY, chunks, insert_many
from retention.runs.models import EFFECTIVE_STATES, Batch, BatchState, FrozenRow, RowSet, Run, Skip
from retention.store.filters import FOLDED_KEY_LENGTH, Filter, fold
from retention.store.rows import Row

Numbered = list[tuple[int, Row]]  # rows with their `seq`
_FIELDS = ("key", "at", "queue", "type", "reason", "digest")
PAGE = 4000
TAKEN = ("", Skip.IN_DOUBT)  # the marks of rows that a run has deleted, or may have, once it is past them


def append(rowset: RowSet, rows: Sequence[Row]) -> None:
    """The caller holds a lock that keeps other writers off this row set."""
    pk, width = rowset.pk, len(_FIELDS)
    insert_many(
        FrozenRow,
        ("rowset_id", "seq", "folded_key", "skipped", *_FIELDS),
        (
            (pk, seq, fold(row.key)[:FOLDED_KEY_LENGTH], "", *row[:width])
            for seq, row in enumerate(rows, rowset.last_seq + 1)
        ),
    )
    rowset.last_seq += len(rows)
    rowset.save(update_fields=["last_seq"])


def between(rowset_id: int, first_seq: int, last_seq: int) -> Numbered:
    """The rows of a span that are not skipped."""
    return _numbered(_unskipped(rowset_id).filter(seq__range=(first_seq, last_seq)))


def next_after(rowset: RowSet, seq: int, limit: int) -> Numbered:
    return _page_after(_unskipped(rowset.pk), seq, limit)


def forget(rowset: RowSet, seqs: Sequence[int]) -> None:
    """Only for rows of a cleanup that no batch has taken."""
    for part in chunks(seqs, PARAMETERS_PER_QUERY):
        rowset.rows.filter(seq__in=part).delete()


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
    """Have the run meet skipped rows again. The caller saves."""
    if run.rowset:
        _move_to_the_end(run.rowset, run.rowset.rows.filter(skipped__in=list(reasons)))
        run.skips = {reason: count for reason, count in run.skips.items() if reason not in reasons}


def postpone(run: Run, first_seq: int, last_seq: int) -> None:
    """Take the rows that are not skipped out of a span, for a later batch."""
    assert run.rowset
    _move_to_the_end(run.rowset, _unskipped(run.rowset.pk).filter(seq__range=(first_seq, last_seq)))


def taken_by(
    run: Run, chosen: Filter, *, after_seq: int = 0, page_size: int = PAGE
) -> Iterator[tuple[int, Numbered]]:
    """Pages of the `taken_rows` that match, each with the `seq` that it reaches."""
    if 0 < len(chosen.ids) <= PARAMETERS_PER_QUERY:
        named = _taken(run).filter(folded_key__in=[fold(key) for key in chosen.ids])
        rows = [pair for pair in _numbered(named) if after_seq < pair[0] <= run.done_seq]
        yield run.done_seq, [(seq, row) for seq, row in rows if chosen.matches(row)]
        return
    while after_seq < run.done_seq and (page := _page_after(_taken(run), after_seq, page_size)):
        after_seq = min(page[-1][0], run.done_seq)
        yield after_seq, [(seq, row) for seq, row in page if seq <= after_seq and chosen.matches(row)]


def deleted_rows(run: Run) -> QuerySet[FrozenRow]:
    return _unskipped(run.rowset_id or 0).filter(seq__lte=run.done_seq)


def taken_rows(run: Run) -> QuerySet[FrozenRow]:
    """The rows that a run deleted, or may have. Their copies are kept, held and restored alike."""
    return _taken(run).filter(seq__lte=run.done_seq)


def count_exported(run: Run) -> int:
    """Of its taken rows. Not all, if only some needed a copy, or if that changed while it ran."""
    totals = run.batches.filter(file__isnull=False).aggregate(
        deleted=Sum("size", filter=Q(state=BatchState.DONE), default=0), doubtful=Sum("in_doubt", default=0)
    )
    return totals["deleted"] + totals["doubtful"]


def without_the_unexported(run: Run, rows: Numbered) -> Numbered:
    """Of a page of a run's taken rows, those that have a copy."""
    if not rows:
        return rows
    unexported = run.batches.filter(
        state__in=EFFECTIVE_STATES, file=None, last_seq__gte=rows[0][0], first_seq__lte=rows[-1][0]
    )
    spans = [(first or 0, last or 0) for first, last in unexported.values_list("first_seq", "last_seq")]
    return [(seq, row) for seq, row in rows if not any(first <= seq <= last for first, last in spans)]


def batch_that_took(run: Run, seq: int) -> Batch | None:
    batch = run.batches.filter(state__in=EFFECTIVE_STATES, last_seq__gte=seq).order_by("last_seq").first()
    return batch if batch and batch.first_seq is not None and batch.first_seq <= seq else None


def traced_rows(keys: Sequence[str]) -> QuerySet[FrozenRow]:
    """Those with these Ids that some run has taken, or is still to."""
    folded = {fold(key) for key in keys}
    return FrozenRow.objects.filter(folded_key__in=folded, skipped__in=TAKEN, rowset__traced=True)


def takings_of(keys: Sequence[str]) -> Iterator[tuple[FrozenRow, Run, Batch]]:
    """Each time that a run deleted a row with one of these Ids, or may have."""
    runs: dict[int, Run] = {}
    batch = None
    for row in traced_rows(keys).filter(seq__lte=F("rowset__run__done_seq")).order_by("rowset_id", "seq"):
        if row.rowset_id not in runs:
            runs[row.rowset_id], batch = Run.objects.get(rowset=row.rowset_id), None
        if batch is None or row.seq > (batch.last_seq or 0):
            batch = batch_that_took(runs[row.rowset_id], row.seq)
        if batch:
            yield row, runs[row.rowset_id], batch


def _move_to_the_end(rowset: RowSet, rows: QuerySet[FrozenRow]) -> None:
    """There the run meets them like any others."""
    if (first := rows.aggregate(seq=Min("seq"))["seq"]) is not None:
        shift = rowset.last_seq + 1 - first
        rows.update(seq=F("seq") + shift, skipped="")
        rowset.last_seq += shift
        rowset.save(update_fields=["last_seq"])


def _page_after(rows: QuerySet[FrozenRow], seq: int, limit: int) -> Numbered:
    # A closed span keeps the plan an index range even while the table's statistics are behind.
    if page := _numbered(rows.filter(seq__range=(seq + 1, seq + limit))):
        return page
    following = rows.filter(seq__gt=seq).aggregate(seq=Min("seq"))["seq"]
    return [] if following is None else _numbered(rows.filter(seq__range=(following, following + limit - 1)))


def _unskipped(rowset_id: int) -> QuerySet[FrozenRow]:
    return FrozenRow.objects.filter(rowset_id=rowset_id, skipped="")


def _taken(run: Run) -> QuerySet[FrozenRow]:
    return FrozenRow.objects.filter(rowset_id=run.rowset_id or 0, skipped__in=TAKEN)


def _numbered(rows: QuerySet[FrozenRow]) -> Numbered:
    return [(values[0], Row(*values[1:])) for values in rows.order_by("seq").values_list("seq", *_FIELDS)]
