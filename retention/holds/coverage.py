"""Which rows the holds in force cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Q

from retention.clocks.services import earliest_now
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.holds.models import OF_A_RESTORE, HeldId, Hold, HoldQuerySet
from retention.store.filters import Filter, fold
from retention.store.rows import Row


@dataclass(frozen=True)
class Coverage:
    hold_ids: tuple[int, ...] = ()
    filters: tuple[Filter, ...] = ()  # holds that the job store can apply in a delete's own predicate
    id_holds: tuple[tuple[int, int, Filter], ...] = ()  # id, number of ids, and the rest of the filter

    @classmethod
    def of(cls, table: str, now: datetime | None = None, *, lasting_only: bool = False) -> "Coverage":
        """Rolling holds are read at `now`, which both clocks must have reached. An approver is shown
        the `lasting_only`."""
        holds = Hold.objects.lasting() if lasting_only else Hold.objects.in_force()
        return cls.by(holds.filter(table=table), now or earliest_now())

    @classmethod
    def against_erasure(cls, table: str, now: datetime | None = None) -> "Coverage":
        """A restore's own hold only keeps its rows from the next cleanup."""
        return cls.by(
            Hold.objects.in_force().filter(table=table).exclude(OF_A_RESTORE), now or earliest_now()
        )

    @classmethod
    def by(cls, holds: HoldQuerySet, now: datetime) -> "Coverage":
        read = holds.only("id_count", "conditions", "younger_than").order_by("pk")
        parsed = [(hold.pk, hold.id_count, hold.filter_at(now)) for hold in read]
        return cls(
            hold_ids=tuple(pk for pk, _, _ in parsed),
            filters=tuple(conditions for _, count, conditions in parsed if not count),
            id_holds=tuple(hold for hold in parsed if hold[1]),
        )

    def held_keys(self, rows: Sequence[Row]) -> set[str]:
        held = {row.key for conditions in self.filters for row in rows if conditions.matches(row)}
        if not self.id_holds:
            return held
        conditions_of = {pk: conditions for pk, _, conditions in self.id_holds}
        by_folded_key: dict[str, list[Row]] = {}
        for row in rows:
            by_folded_key.setdefault(fold(row.key), []).append(row)
        for keys in chunks(by_folded_key, PARAMETERS_PER_QUERY):
            for pk, key in HeldId.objects.filter(folded_key__in=keys).values_list("hold_id", "folded_key"):
                if pk in conditions_of:
                    held.update(
                        row.key for row in by_folded_key.get(key, ()) if conditions_of[pk].matches(row)
                    )
        return held


def holds_over(table: str, row: Row, now: datetime | None = None) -> list[Hold]:
    """Those in force that cover the row. `Hold.covers_until` says for how long."""
    now = now or earliest_now()
    naming = HeldId.objects.filter(folded_key=fold(row.key)).values("hold_id")
    holds = Hold.objects.in_force().filter(Q(id_count=0) | Q(pk__in=naming), table=table)
    return [hold for hold in holds.order_by("pk") if hold.filter_at(now).matches(row)]


def filters_of(hold: Hold, now: datetime | None = None, *, most_ids: int = 20_000) -> Iterator[Filter]:
    """The hold as filters that do not overlap, since a restore's hold can list millions of ids."""
    conditions = hold.filter_at(now or earliest_now())
    return with_ids(conditions, hold.pk, most_ids=most_ids) if hold.id_count else iter([conditions])


def with_ids(conditions: Filter, hold_id: int, *, most_ids: int) -> Iterator[Filter]:
    ids, last = HeldId.objects.filter(hold_id=hold_id).order_by("pk"), 0
    while page := list(ids.filter(pk__gt=last).values_list("pk", "key")[:most_ids]):
        yield replace(conditions, ids=tuple(key for _, key in page))
        last = page[-1][0]
