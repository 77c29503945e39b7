"""Sample job stores. Each trial gets a fresh copy of one, so that all start alike."""

import json
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from benchmarks.dialects import POSTGRES, Dialect, Execute, Place, Shape
from tests.support.installation import Installation
from tests.support.queue_schema import COLUMNS, NAMES

_AGE_AND_COUNTER = {
    "archive": ('"FinishedAtUtc"', '"SucceededTotal"'),
    "dlq": ('"FailedAtUtc"', '"FailedTotal"'),
}
KINDS = tuple(_AGE_AND_COUNTER)
NEWCOMER = "Newcomer"  # the type of the jobs that arrive during a trial


@dataclass(frozen=True)
class Store:
    dialect: Dialect
    place: Place
    kind: str  # the table that is filled
    rows: int
    cutoff: datetime  # half of the rows are older

    @property
    def url(self) -> str:
        return self.place.url

    @property
    def shape(self) -> Shape:
        return _shape(self.place, self.kind)

    def connected(self, *, replan: bool = False) -> AbstractContextManager[Execute]:
        return self.dialect.connected(self.place, replan=replan)

    def execute(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        with self.connected() as execute:
            return execute(sql, *values)

    def tidy(self) -> None:
        self.dialect.tidy(self.place, NAMES[self.kind])

    def checkpoint(self) -> None:
        self.dialect.checkpoint(self.place)

    def ids(self, *, before: datetime | None = None, queue: str | None = None) -> list[str]:
        where, values = self._where(before, queue)
        return [key for (key,) in self.execute(f'SELECT "Id" FROM {self.shape.table} {where}', *values)]

    def older_than(self, moment: datetime, queue: str | None = None) -> int:
        where, values = self._where(moment, queue)
        return self.execute(f"SELECT count(*) FROM {self.shape.table} {where}", *values)[0][0]

    def edit(self, ids: Collection[str]) -> None:
        chosen = f'"Id" IN ({self.dialect.listed_ids})'
        sql = f'UPDATE {self.shape.table} SET "Payload" = ? WHERE {chosen}'
        self.execute(sql, '{"edited":true}', json.dumps(list(ids)))

    def check_counts(self, expected: int) -> None:
        """Of the sample's own rows, and of each queue's counter."""
        shape = self.shape
        own = f"CASE WHEN \"Type\" = '{NEWCOMER}' THEN 0 ELSE 1 END"
        queues = self.execute(f'SELECT "Queue", count(*), sum({own}) FROM {shape.table} GROUP BY "Queue"')
        if (found := sum(rows for _queue, _all, rows in queues)) != expected:
            raise SystemExit(f"Not exact: {found:,} rows are there, and {expected:,} should be.")
        counters = self.execute(f'SELECT "Queue", {shape.counter} FROM {shape.counters}')
        if {pair for pair in counters if pair[1]} != {(queue, rows) for queue, rows, _own in queues}:
            raise SystemExit(f"Not exact: the counters are {counters}, and the rows {queues}.")

    def _where(self, before: datetime | None, queue: str | None) -> tuple[str, list[str]]:
        tests = {f"{self.shape.age} < {self.dialect.moment}": stamp(before)} if before else {}
        tests |= {'"Queue" = ?': queue} if queue else {}
        return f"WHERE {' AND '.join(tests)}" if tests else "", list(tests.values())


@dataclass(frozen=True)
class Copy(Store):
    original: Store

    def check_deleted(
        self, deleted: int, cutoff: datetime, *, queue: str | None = None, spared: Collection[str] = ()
    ) -> None:
        """A rate means nothing unless exactly the right rows went. Give only old rows as `spared`."""
        if deleted != (expected := self.original.older_than(cutoff, queue) - len(spared)):
            raise SystemExit(f"Not exact: {deleted:,} rows were deleted, of {expected:,}.")
        if (left := set(self.ids(before=cutoff, queue=queue))) != set(spared):
            extra, lost = len(left.difference(spared)), len(set(spared) - left)
            raise SystemExit(f"Not exact: {extra:,} old rows were left, and {lost:,} that had to stay went.")
        self.check_counts(self.rows - deleted)


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}"


def fill(place: Place, *options: str, **rows: int) -> None:
    sizes = {"archive": 0, "dlq": 0, "metrics": 0, **rows}
    with tempfile.TemporaryDirectory() as folder:
        Installation(folder, **place.variables).manage(
            "sample_store", *(f"--{name}={size}" for name, size in sizes.items()), *options
        )


@contextmanager
def sample(kind: str, rows: int, *, traces: bool = False, dialect: Dialect = POSTGRES) -> Iterator[Store]:
    """Errors are short, unless whole stack `traces` are asked for."""
    with dialect.scratch() as place:
        fill(place, *([] if traces else ["--plain"]), **{kind: rows})
        dialect.tidy(place, NAMES[kind])
        shape = _shape(place, kind)
        with dialect.connected(place) as execute:
            [(middle,)] = execute(
                f"SELECT {shape.age} FROM {shape.table} ORDER BY {shape.age}"
                f" OFFSET {rows // 2} ROWS FETCH NEXT 1 ROWS ONLY"
            )
        yield Store(dialect, place, kind, rows, middle.replace(tzinfo=UTC))


@contextmanager
def copy_of(original: Store) -> Iterator[Copy]:
    with original.dialect.copy(original.place, NAMES[original.kind]) as place:
        store = Copy(original.dialect, place, original.kind, original.rows, original.cutoff, original)
        store.checkpoint()
        yield store


def _shape(place: Place, kind: str) -> Shape:
    table = NAMES[kind]
    columns = {name: sort.rstrip("?") for name, sort in COLUMNS[table].items()}
    age, counter = _AGE_AND_COUNTER[kind]
    return Shape(place.name(table), age, place.name("StatsSummary"), counter, columns)
