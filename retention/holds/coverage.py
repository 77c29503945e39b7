"""Which rows the holds in force cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from retention.core.bulk import PARAMETERS_PER_QUERY, chunks
from retention.holds.models import HeldId, Hold
from retention.store.filters import Filter, fold
from retention.store.rows import Row


@dataclass(frozen=True)
class Coverage:
    hold_ids: tuple[int, ...] = ()
    filters: tuple[Filter, ...] = ()  # holds that the job store can apply in a delete's own predicate
    id_holds: tuple[tuple[int, int, Filter], ...] = ()  # id, number of ids, and the rest of the filter

    @classmethod
    def of(cls, table: str) -> "Coverage":
        holds = Hold.objects.in_force().filter(table=table).order_by("pk")
        parsed = [
            (pk, count, Filter.from_json(f))
            for pk, count, f in holds.values_list("pk", "id_count", "conditions")
        ]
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


def filters_of(hold: Hold, *, most_ids: int = 20_000) -> Iterator[Filter]:
    """The hold as filters that do not overlap, since a restore's hold can list millions of ids."""
    conditions = Filter.from_json(hold.conditions)
    if not hold.id_count:
        yield conditions
        return
    last = 0
    while page := list(hold.ids.filter(pk__gt=last).order_by("pk").values_list("pk", "key")[:most_ids]):
        yield replace(conditions, ids=tuple(key for _, key in page))
        last = page[-1][0]
