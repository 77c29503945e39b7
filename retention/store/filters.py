"""Which rows: a person's filter, and the whole predicate that a read or a delete applies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from retention.store.rows import Row, Stamp, to_stamp
from retention.store.tables import Table

# Folding can lengthen a name: one capital letter may become two characters.
FOLDED_KEY_LENGTH = 100
_KINDS_REMEMBERED = 10_000

T = TypeVar("T")


def fold(name: str) -> str:
    """Names that differ only in case or trailing spaces are one name, as on SQL Server."""
    return name.rstrip(" ").lower()


@dataclass(frozen=True)
class Filter:
    """All given parts must match; with no part it matches every row.

    People's input reaches this only through `retention.filters.validation`, which refuses an empty part.
    """

    queues: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    failure_reasons: tuple[int, ...] = ()
    after: datetime | None = None  # inclusive
    before: datetime | None = None  # exclusive
    unless: tuple["Filter", ...] = ()  # exceptions; only overlapping policies need them
    # The job store knows no causes, so a row or a statement refuses these. See `causes.reads`.
    causes: tuple[str, ...] = ()

    def matches(self, row: Row) -> bool:
        queues, types, ids = self._folded
        return (
            (not queues or fold(row.queue) in queues)
            and (not types or fold(row.type) in types)
            and (not ids or fold(row.key) in ids)
            and (not self.failure_reasons or row.reason in self.failure_reasons)
            and (self.after is None or row.at >= to_stamp(self.after))
            and (self.before is None or row.at < to_stamp(self.before))
            and not (self.unless and any(other.matches(row) for other in self.unless))
        )

    @cached_property
    def _folded(self) -> tuple[frozenset[str], ...]:
        self.check_has_no_causes()
        return tuple(frozenset(map(fold, names)) for names in (self.queues, self.types, self.ids))

    def without_causes(self) -> "Filter":
        return replace(self, causes=())

    def check_has_no_causes(self) -> None:
        """To pass over them would choose more rows than were meant."""
        if self.causes:
            raise ValueError("A filter with causes cannot be applied here.")

    def as_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {} if self.queues or self.ids else {"all_queues": True}
        for name in ("queues", "types", "ids", "failure_reasons", "causes"):
            if values := getattr(self, name):
                data[name] = list(values)
        for name in ("after", "before"):
            if moment := getattr(self, name):
                data[name] = moment.isoformat()
        if self.unless:
            data["unless"] = [other.as_json() for other in self.unless]
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Filter":
        """The inverse of `as_json`, for filters that the console stored itself."""
        return cls(
            queues=tuple(data.get("queues", ())),
            types=tuple(data.get("types", ())),
            ids=tuple(data.get("ids", ())),
            failure_reasons=tuple(data.get("failure_reasons", ())),
            after=datetime.fromisoformat(data["after"]) if "after" in data else None,
            before=datetime.fromisoformat(data["before"]) if "before" in data else None,
            unless=tuple(map(cls.from_json, data.get("unless", ()))),
            causes=tuple(data.get("causes", ())),
        )


def by_kind(judge: Callable[[Row], T]) -> Callable[[Row], T]:
    """For a verdict that rests on queue, type and reason alone: many rows share each answer."""
    of_kind = lru_cache(_KINDS_REMEMBERED)(lambda *kind: judge(Row("", "", *kind)))
    return lambda row: of_kind(row.queue, row.type, row.reason)


@dataclass(frozen=True)
class Selection:
    """The rows of a table that match `filter`, are older than `cutoff` and match none of `excluding`."""

    table: Table
    filter: Filter = Filter()
    cutoff: Stamp | None = None  # exclusive
    excluding: tuple[Filter, ...] = ()

    def matches(self, row: Row) -> bool:
        return (
            self.filter.matches(row)
            and (self.cutoff is None or row.at < self.cutoff)
            and not any(other.matches(row) for other in self.excluding)
        )

    def without_causes(self) -> "Selection":
        return replace(self, filter=self.filter.without_causes())
