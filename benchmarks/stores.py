"""Sample job stores on PostgreSQL. Each trial gets a fresh copy of one, so that all start alike."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psycopg

from tests.support.installation import Installation
from tests.support.postgres import scratch_database


class Shape(NamedTuple):
    table: str
    age: str
    counter: str


SHAPES = {
    "archive": Shape('chokaq."JobsArchive"', '"FinishedAtUtc"', '"SucceededTotal"'),
    "dlq": Shape('chokaq."JobsDLQ"', '"FailedAtUtc"', '"FailedTotal"'),
}


@dataclass(frozen=True)
class Store:
    url: str
    kind: str  # the table that is filled
    rows: int
    cutoff: datetime  # half of the rows are older

    @property
    def shape(self) -> Shape:
        return SHAPES[self.kind]

    def older_than(self, moment: datetime) -> int:
        sql = f"SELECT count(*) FROM {self.shape.table} WHERE {self.shape.age} < %s"
        return ask(self.url, sql, naive(moment))

    def check_exact(self, *, deleted: int, expected: int, cutoff: datetime) -> None:
        """A rate means nothing unless exactly the right rows went, and the counters followed."""
        shape = self.shape
        counters_off_by = ask(
            self.url,
            f'SELECT (SELECT sum({shape.counter}) FROM chokaq."StatsSummary") - count(*) FROM {shape.table}',
        )
        if (deleted, self.older_than(cutoff), counters_off_by) != (expected, 0, 0):
            raise SystemExit(
                f"Not exact: {deleted} of {expected} deleted, counters off by {counters_off_by}."
            )


def naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def ask(url: str, sql: str, *values: Any) -> Any:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql.encode(), values or None)
        return cursor.fetchall()[0][0] if cursor.description else None


@contextmanager
def sample(kind: str, rows: int, *, traces: bool = False) -> Iterator[Store]:
    """Errors are short, unless whole stack `traces` are asked for."""
    with scratch_database() as url, tempfile.TemporaryDirectory() as folder:
        sizes = {"archive": 0, "dlq": 0, "metrics": 0, kind: rows}
        Installation(folder, RETENTION_STORE_URL=url).manage(
            "sample_store",
            *(f"--{name}={size}" for name, size in sizes.items()),
            *([] if traces else ["--plain"]),
        )
        ask(url, "VACUUM (FREEZE, ANALYZE)")
        shape = SHAPES[kind]
        middle = ask(url, f"SELECT {shape.age} FROM {shape.table} ORDER BY 1 OFFSET {rows // 2} LIMIT 1")
        yield Store(url, kind, rows, middle.replace(tzinfo=UTC))


@contextmanager
def copy_of(original: Store) -> Iterator[Store]:
    address, name = urlsplit(original.url), f"scratch_{uuid.uuid4().hex[:12]}"
    server = address._replace(path="/postgres").geturl()
    ask(server, f"CREATE DATABASE {name} TEMPLATE {address.path[1:]} STRATEGY FILE_COPY")
    try:
        yield Store(address._replace(path=f"/{name}").geturl(), original.kind, original.rows, original.cutoff)
    finally:
        ask(server, f"DROP DATABASE {name} WITH (FORCE)")
