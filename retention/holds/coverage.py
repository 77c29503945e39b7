"""Which rows the holds in force cover."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from django.db.models import Q

from retention.clocks.services import earliest_now
from retention.core.bulk import all_texts, among
from retention.holds.models import OF_A_RESTORE, HeldId, Hold, HoldQuerySet
from retention.store.filters import Filter, Selection, fold
from retention.store.rows import Row

# A count is one pass over the table for each group, whose ids are in memory meanwhile.
_IDS_IN_A_GROUP = 200_000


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

    def held_keys(self, rows: Sequence[Row], *, asks_often: bool = False) -> set[str]:
        """Who `asks_often` has the ids read once, and must have the table's lock: a restore adds to them."""
        held = {row.key for conditions in self.filters for row in rows if conditions.matches(row)}
        if not self.id_holds:
            return held
        conditions_of = {pk: conditions for pk, _, conditions in self.id_holds}
        by_folded_key: dict[str, list[Row]] = {}
        for row in rows:
            by_folded_key.setdefault(fold(row.key), []).append(row)
        named: Iterable[tuple[int, str]]
        if asks_often and not self._names_many:
            named = (
                (pk, key) for pk, ids in self._folded_ids.items() for key in ids.intersection(by_folded_key)
            )
        else:
            named = holds_naming(by_folded_key, "folded_key")
        for pk, key in named:
            if pk in conditions_of:
                held.update(row.key for row in by_folded_key.get(key, ()) if conditions_of[pk].matches(row))
        return held

    @property
    def _names_many(self) -> bool:
        return sum(count for _, count, _ in self.id_holds) > _IDS_IN_A_GROUP

    @cached_property
    def _folded_ids(self) -> dict[int, frozenset[str]]:
        return {
            pk: frozenset(all_texts(HeldId.objects.filter(hold_id=pk), "folded_key"))
            for pk, _, _ in self.id_holds
        }

    def unheld_parts(self, selection: Selection) -> Iterator[tuple[int, Selection]]:
        """For counting the rows that no hold covers: add up the counts of these, each times its sign.

        There is only one, unless the holds name a great many ids.
        """
        groups = self._naming_filters()
        yield 1, self._less(selection, *next(groups, ()))
        for naming in filter(None, groups):
            yield -1, self._less(selection, Filter(unless=naming))

    def named_parts(self, selection: Selection) -> Iterator[Selection]:
        """The selected rows that only holds on ids cover, in parts that do not overlap."""
        return (self._less(selection, Filter(unless=naming)) for naming in self._naming_filters() if naming)

    def _less(self, selection: Selection, *more: Filter) -> Selection:
        return replace(selection, excluding=selection.excluding + self.filters + more)

    def _naming_filters(self) -> Iterator[tuple[Filter, ...]]:
        """The holds on ids as filters, in groups of a bounded size. No id is in two groups."""
        conditions_of = {pk: conditions for pk, _, conditions in self.id_holds}
        rest = HeldId.objects.filter(hold_id__in=conditions_of)
        while conditions_of:
            keys = rest.order_by("folded_key").values_list("folded_key", flat=True)
            last = keys[_IDS_IN_A_GROUP:].first() if self._names_many else None
            group = rest if last is None else rest.filter(folded_key__lte=last)
            named = {pk: tuple(all_texts(group.filter(hold_id=pk), "key")) for pk in conditions_of}
            yield tuple(replace(conditions_of[pk], ids=ids) for pk, ids in named.items() if ids)
            if last is None:
                return
            rest = rest.filter(folded_key__gt=last)


def holds_naming(folded_keys: Iterable[str], field: str) -> Iterator[tuple[int, str]]:
    """Each hold, in force or not, that lists one of these ids, with that field of the HeldId."""
    for keys in among(folded_keys):
        yield from HeldId.objects.filter(folded_key__in=keys).values_list("hold_id", field)


def holds_over(table: str, row: Row, now: datetime | None = None) -> list[Hold]:
    """Those in force that cover the row. `Hold.covers_until` says for how long."""
    now = now or earliest_now()
    naming = HeldId.objects.filter(folded_key=fold(row.key)).values("hold_id")
    holds = Hold.objects.in_force().filter(Q(id_count=0) | Q(pk__in=naming), table=table)
    return [hold for hold in holds.order_by("pk") if hold.filter_at(now).matches(row)]


def filters_of(hold: Hold, now: datetime | None = None, *, most_ids: int = 20_000) -> Iterator[Filter]:
    """The hold as filters that do not overlap, since a restore's hold can list millions of ids."""
    conditions = hold.filter_at(now or earliest_now())
    if not hold.id_count:
        yield conditions
    ids, last = hold.ids.order_by("pk"), 0
    while hold.id_count and (page := list(ids.filter(pk__gt=last).values_list("pk", "key")[:most_ids])):
        yield replace(conditions, ids=tuple(key for _, key in page))
        last = page[-1][0]
