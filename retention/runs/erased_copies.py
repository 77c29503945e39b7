"""What erasures have taken out of a run's export, or are approved to. Pages ask, so no file is opened.

The journal knows a copy by its id and time, and not by its text. A restore reads the file and decides.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from approvals.models import State
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.exports.models import ExportFile, Replacement
from retention.exports.names import folder_of
from retention.exports.replacements import switched
from retention.holds.coverage import Coverage
from retention.holds.models import OF_A_RESTORE, Hold
from retention.runs import frozen
from retention.runs.models import EFFECTIVE_STATES, Batch, ErasureRow, Fate, FrozenRow, Run
from retention.store.rows import Row

Fates = dict[int | None, set[str]]  # of one row, by the erasure that lists it


class ErasedCopy(NamedTuple):
    row: FrozenRow
    erasure: int
    replacement: Replacement | None  # that took it out; None while the export still has it


def replacements_behind(files: QuerySet[ExportFile]) -> dict[ExportFile, list[Replacement]]:
    """For each of these files that stands for another: the steps that led to it, oldest first."""
    steps: dict[ExportFile, list[Replacement]] = {
        file: [] for file in files.filter(name__in=switched().values("new_name")).select_related("export")
    }
    sought = {file.name: file for file in steps}
    while sought:
        parts = chunks(sought, PARAMETERS_PER_QUERY)
        found = [step for part in parts for step in switched().filter(new_name__in=part)]
        for step in found:
            steps[sought[step.new_name]].insert(0, step)
        sought = {step.old_name: sought[step.new_name] for step in found}
    return steps


def replacements_in(run_ids: Iterable[int]) -> dict[int, list[Replacement]]:
    """Of these runs' exports, by run."""
    by_run: dict[int, list[Replacement]] = defaultdict(list)
    files = ExportFile.objects.filter(export__run_id__in=list(run_ids), discarded_at=None)
    for file, steps in replacements_behind(files).items():
        by_run[file.export.run_id] += steps
    return by_run


def erased_copies(run: Run, batch: Batch | None = None) -> list[ErasedCopy]:
    """Those that a restore leaves out: in all the run's files, or in one batch's."""
    listed = ErasureRow.objects.filter(request__state=State.APPROVED, table=run.table)
    if not listed.exists() or not (fates := _fates(listed, _taken(run, batch))):
        return []
    files = ExportFile.objects.filter(pk=batch.file_id or 0) if batch else _files_of(run)
    steps = {file.pk: found for file, found in replacements_behind(files).items()}
    back = set(
        _undone().filter(new_name__startswith=f"{folder_of(run.pk)}/").values_list("request_id", flat=True)
    )
    return [
        copy
        for file_id, rows in _by_file(run, fates).items()
        for copy in _in_one_file(run.table, rows, steps.get(file_id, []), back)
    ]


def _undone() -> QuerySet[Replacement]:
    """Their rows are in an export again, though a second scan may have found them gone."""
    return Replacement.objects.exclude(reverted_at=None)


def _files_of(run: Run) -> QuerySet[ExportFile]:
    return ExportFile.objects.filter(export__run_id=run.pk)


def _taken(run: Run, batch: Batch | None) -> QuerySet[FrozenRow]:
    if batch:
        return frozen.taken_rows(run).filter(seq__range=(batch.first_seq, batch.last_seq))
    # An expression, so that the planner starts from the few erased rows, and not from the run's millions.
    own = FrozenRow.objects.alias(owner=F("rowset_id") + 0).filter(owner=run.rowset_id or 0)
    return own.filter(skipped__in=frozen.TAKEN, seq__lte=run.done_seq)


def _fates(listed: QuerySet[ErasureRow], taken: QuerySet[FrozenRow]) -> dict[FrozenRow, Fates]:
    namesakes = taken.filter(folded_key__in=listed.values("folded_key"))
    rows = {(row.key, row.at): row for row in namesakes}
    fates: dict[FrozenRow, Fates] = defaultdict(lambda: defaultdict(set))
    for part in chunks({row.folded_key for row in rows.values()}, PARAMETERS_PER_QUERY - 10):
        for each in listed.filter(folded_key__in=part):
            if row := rows.get((each.key, each.at)):
                fates[row][each.request_id].add(each.fate)
    return fates


def _by_file(run: Run, fates: dict[FrozenRow, Fates]) -> dict[int, dict[FrozenRow, Fates]]:
    exported = run.batches.filter(state__in=EFFECTIVE_STATES, file__isnull=False).order_by("last_seq")
    spans = list(exported.values_list("first_seq", "last_seq", "file_id"))
    by_file: dict[int, dict[FrozenRow, Fates]] = defaultdict(dict)
    for row, own in fates.items():
        at = bisect_left(spans, row.seq, key=lambda span: span[1] or 0)
        if at < len(spans) and (spans[at][0] or 0) <= row.seq:
            by_file[spans[at][2]][row] = own
    return by_file


def _in_one_file(
    table: str, rows: dict[FrozenRow, Fates], steps: list[Replacement], back: set[int | None]
) -> Iterator[ErasedCopy]:
    for step in steps:
        going = [row for row, fates in rows.items() if step.request_id in fates]
        # The step says how many rows it took. If fewer than were approved, a hold is the usual reason.
        if len(going) > step.erased_rows and step.switched_at:
            held = _coverage_at(table, step.switched_at).held_keys([job_of(row) for row in going])
            going = [row for row in going if row.key not in held]
        if len(going) > step.erased_rows:
            going = [row for row in going if rows[row][step.request_id] == {Fate.GONE}]
        for row in going:
            del rows[row]
            yield ErasedCopy(row, step.request_id or 0, step)
    to_go = {
        row: max(approving)
        for row, fates in rows.items()
        if (
            approving := [
                erasure or 0
                for erasure, own in fates.items()
                if Fate.APPROVED in own or (Fate.GONE in own and erasure in back)
            ]
        )
    }
    if to_go:  # as in a restore, a hold beats the approval
        held = Coverage.against_erasure(table).held_keys([job_of(row) for row in to_go])
        yield from (ErasedCopy(row, erasure, None) for row, erasure in to_go.items() if row.key not in held)


def _coverage_at(table: str, moment: datetime) -> Coverage:
    placed = Hold.objects.filter(table=table, placed_at__lte=moment).exclude(OF_A_RESTORE)
    return Coverage.by(placed.exclude(released_at__lte=moment).exclude(lapses_at__lte=moment), moment)


def job_of(row: FrozenRow) -> Row:
    return Row(row.key, row.at, row.queue, row.type, row.reason)


@dataclass(frozen=True)
class Erased:
    """Of one run's export."""

    rows: int = 0  # taken out of its files
    rows_to_go: int = 0  # approved for erasure, and still in them
    erasures: tuple[int, ...] = ()  # that took rows, as far as this console knows them
    erasures_to_come: tuple[int, ...] = ()
    is_everything: bool = False  # nothing is left to restore

    @property
    def total(self) -> int:
        return self.rows + self.rows_to_go


def erased_from(run: Run) -> Erased:
    steps = replacements_in([run.pk])[run.pk]
    rows = sum(step.erased_rows for step in steps)
    to_go = [copy.erasure for copy in erased_copies(run) if not copy.replacement]
    return Erased(
        rows=rows,
        rows_to_go=len(to_go),
        erasures=tuple(sorted({step.request_id for step in steps if step.request_id})),
        erasures_to_come=tuple(sorted(set(to_go))),
        is_everything=bool(rows or to_go) and rows + len(to_go) >= frozen.count_exported(run),
    )


def rows_to_go_in(run_ids: Iterable[int]) -> dict[int, int]:
    """By run, for a list. Only the few that deleted such a row's id cost further queries."""
    there = Q(fate=Fate.APPROVED) | Q(fate=Fate.GONE, request__in=_undone().values("request_id"))
    approved = ErasureRow.objects.filter(there, request__state=State.APPROVED)
    namesakes = FrozenRow.objects.filter(folded_key__in=approved.values("folded_key"))
    runs = Run.objects.filter(pk__in=list(run_ids), rowset__in=namesakes.values("rowset"))
    return {run.pk: erased_from(run).rows_to_go for run in runs}
