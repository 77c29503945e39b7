"""What an erasure found, what it erased and what remains."""

import secrets
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, Q, QuerySet, Sum
from django.utils.translation import gettext_noop

from approvals.stored import Stored
from retention.clocks.services import earliest_now
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks, pages_of
from retention.erasures.matching import Matcher
from retention.erasures.models import EXPORTS, TABLES, Erasure, GapKind, Match, Standing
from retention.exports.models import Replacement
from retention.exports.replacements import switched
from retention.holds.coverage import Coverage
from retention.holds.models import Hold
from retention.runs.engine.sealing import digest_of_erasure
from retention.runs.errors import Cause
from retention.runs.models import Rewrite, Run
from retention.store.interface import JobStore
from retention.store.judging import Judge
from retention.store.rows import Place
from retention.worker import pulse

# One person seldom has more. A value that does may be a word that every job has.
MANY_ROWS = 1000
_MUCH_OF_ALL, _LEAST_FOR_A_SHARE = 0.25, 100
_MOST_NAMED = 100

_MINIMUM_RAISED = gettext_noop("The minimum retention was raised after the approval, so younger rows stay.")
_STILL_THERE = gettext_noop("Some approved rows are still there. Resume it to try them again.")
_UNSEARCHED = gettext_noop("Some files or rows could not be searched.")
_NEW = gettext_noop("Rows that were not approved match too. Request a new erasure for them.")
_ACTIVE = gettext_noop("Some of its jobs are active again. Request a new erasure once they have ended.")


@dataclass(frozen=True)
class Remaining(Stored):
    """By a second scan. All are rows, but for `unsearched`, which counts files too."""

    held: int = 0
    new: int = 0  # they match, and are not at a version that was approved
    not_erased: int = 0  # approved, and still there
    active: int = 0  # frozen ids that are now in JobsHot
    unsearched: int = 0

    @property
    def is_only_held(self) -> bool:
        return self == Remaining(held=self.held)

    @property
    def can_be_lessened(self) -> bool:
        """By resuming, once the obstacle is out of the way."""
        return bool(self.not_erased or self.unsearched)


def by_place(matches: QuerySet[Match]) -> dict[str, int]:
    counts = {table.value: Count("pk", filter=Q(table=table, file="")) for table in TABLES}
    return matches.aggregate(**counts, **{EXPORTS: Count("pk", filter=~Q(file=""))})


def findings_of(erasure: Erasure) -> dict[str, Any]:
    """After its first scan. They are shown to every viewer, so they name no value, property or job."""
    matches = erasure.latest_matches()
    found = by_place(matches.filter(standing=Standing.ERASABLE))
    many = min(MANY_ROWS, max(_LEAST_FOR_A_SHARE, sum(erasure.rows_read.values()) * _MUCH_OF_ALL))
    return {
        "row_count": sum(found.values()),
        "rows_digest": digest_of_erasure(erasure.request),
        # Every viewer sees the request's digest, and could otherwise test a guess at a short payload by it.
        "salt": secrets.token_hex(16),
        "found": found,
        "left_out": {name: matches.filter(standing=name).count() for name in ("held", "excepted")},
        "file_count": matches.filter(standing=Standing.ERASABLE)
        .exclude(file="")
        .values("file")
        .distinct()
        .count(),
        "rows_read": erasure.rows_read,
        "files_read": erasure.files_read,
        "rows_by_value": erasure.rows_by_value,
        "broad_values": [number for number, rows in enumerate(erasure.rows_by_value) if rows >= many],
        "unsearched": erasure.latest_gaps().exclude(kind=GapKind.PARTIAL).count(),
    }


def replacements_of(erasure: Erasure) -> QuerySet[Replacement]:
    return switched().filter(request_id=erasure.pk).order_by("pk")


def erased_by(erasure: Erasure) -> dict[str, int]:
    """A file's rows count once the file that had them has left the storage."""
    sums = {table.value: Sum("deleted", filter=Q(table=table), default=0) for table in TABLES}
    counts = Q(switched_at__isnull=False)
    if erasure.finished_at:  # a file that comes back later does not change what the case did
        counts |= Q(reverted_at__gt=erasure.finished_at)
    cleared = Replacement.objects.filter(counts, request_id=erasure.pk).exclude(cleared_at=None)
    return Run.objects.filter(erasure=erasure.pk).aggregate(**sums) | {
        EXPORTS: sum(each.erased_rows for each in cleared) + _removed_with_their_files(erasure)
    }


def _removed_with_their_files(erasure: Erasure) -> int:
    """Each file counts once, however many rounds it took."""
    rewrites = Rewrite.objects.filter(run__erasure=erasure.pk)
    gone = rewrites.filter(is_done=True, problem="").values("name")
    by_file = rewrites.filter(removed_rows__gt=0, name__in=gone).values_list("name").order_by()
    return sum(rows for _name, rows in by_file.annotate(Max("removed_rows")))


def remaining_after_scan(store: JobStore, erasure: Erasure) -> Remaining:
    counts = dict(erasure.latest_matches().values_list("standing").annotate(Count("pk")).order_by())
    active, overlooked = _follow_the_ids(store, erasure)
    return Remaining(
        held=counts.get(Standing.HELD, 0),
        new=counts.get(Standing.NEW, 0) + overlooked,
        not_erased=counts.get(Standing.ERASABLE, 0),
        active=active,
        unsearched=erasure.latest_gaps().count(),
    )


def _follow_the_ids(store: JobStore, erasure: Erasure) -> tuple[int, int]:
    """How many of its jobs are active, and how many ended, with a value, after the scan had passed them."""
    there: dict[str, Place] = {}
    for page in pages_of(erasure.request.erasure_rows.values_list("pk", "key", named=True)):
        pulse.beat()
        there |= store.locate(list({row.key for row in page}))
    find, overlooked = Matcher(erasure.secret().wanted).find, 0
    for table in TABLES:
        keys = {key for key, place in there.items() if place.value == table.value}
        keys.difference_update(
            erasure.latest_matches().filter(table=table, file="").values_list("key", flat=True)
        )
        judge = Judge(
            store,
            table.text_columns,
            lambda _row, *texts: any(map(find, filter(None, texts))),
            committed=True,
        )
        for part in chunks(keys, PARAMETERS_PER_QUERY):
            overlooked += sum(judge.rows(table, list(store.lookup(table, part).values())).values())
    return sum(place == Place.HOT for place in there.values()), overlooked


def holds_that_keep(erasure: Erasure) -> list[int]:
    """Those over the rows that its latest scan found held."""
    keeping, now = [], earliest_now()
    for table in TABLES:
        in_force = Coverage.against_erasure(table, now).hold_ids
        held = erasure.latest_matches().filter(table=table, standing=Standing.HELD)
        untried = (
            {pk: Coverage.by(Hold.objects.filter(pk=pk), now) for pk in in_force} if held.exists() else {}
        )
        for page in pages_of(held):
            rows = [match.row for match in page]
            for pk in [pk for pk, coverage in untried.items() if coverage.held_keys(rows)]:
                keeping.append(pk)
                del untried[pk]
            if not untried:
                break
    return sorted(keeping)


def why_incomplete(erasure: Erasure, remaining: Remaining) -> str:
    """The first thing to see to. Empty if only held rows remain."""
    if remaining.not_erased:
        runs = list(erasure.latest_runs())
        if cause := next((run.cause for run in runs if run.cause), ""):
            return str(Cause(cause).label)
        return _MINIMUM_RAISED if any(run.cutoff for run in runs) else _STILL_THERE
    if remaining.unsearched:
        return _UNSEARCHED
    return _NEW if remaining.new else _ACTIVE if remaining.active else ""


def files_in_the_way(erasure: Erasure) -> list[dict[str, str]]:
    """Those that its latest round could not replace, or its latest scan could not search, each with why."""
    rewrites = Rewrite.objects.filter(run__in=erasure.latest_runs().values("pk")).exclude(problem="")
    gaps = erasure.latest_gaps().exclude(kind=GapKind.ROW)
    found = {gap.name: gap.problem or str(GapKind(gap.kind).label) for gap in gaps[:_MOST_NAMED]}
    found |= dict(rewrites.values_list("name", "problem")[:_MOST_NAMED])
    return [{"name": name, "problem": problem} for name, problem in sorted(found.items())]
