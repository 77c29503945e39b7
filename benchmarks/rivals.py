"""What a DBA would run instead of the console."""

import time
from collections.abc import Sequence

import psycopg

from benchmarks.stores import Store, naive

BATCH_SIZE = 1000


def plain_loop(store: Store) -> tuple[int, float]:
    """Rows deleted and seconds taken. Each batch is a single statement, as fast as such a loop gets."""
    table, age, _counter = store.shape
    oldest = f'SELECT "Id" FROM {table} WHERE {age} < %s ORDER BY {age} LIMIT {BATCH_SIZE}'
    return _repeat(store, f'"Id" IN ({oldest})')


def unbounded_delete(store: Store) -> tuple[int, float]:
    return _repeat(store, f"{store.shape.age} < %s")


def plain_read(store: Store, columns: Sequence[str]) -> float:
    """Seconds to fetch every row through one cursor, in no order, and do nothing with it."""
    names = ", ".join(f'"{name}"' for name in columns)
    with psycopg.connect(store.url) as connection, connection.cursor("plain") as cursor:
        began = time.monotonic()
        cursor.execute(f"SELECT {names} FROM {store.shape.table}".encode())
        while cursor.fetchmany(BATCH_SIZE):
            pass
        return time.monotonic() - began


def _repeat(store: Store, condition: str) -> tuple[int, float]:
    table, _age, counter = store.shape
    statement = f"""
        WITH gone AS (DELETE FROM {table} WHERE {condition} RETURNING "Queue"),
        tally AS (SELECT "Queue", count(*) AS n FROM gone GROUP BY 1),
        counted AS (
            UPDATE chokaq."StatsSummary" AS s SET {counter} = s.{counter} - tally.n
            FROM tally WHERE s."Queue" = tally."Queue"
        )
        SELECT coalesce(sum(n), 0)::bigint FROM tally
    """.encode()
    total = 0
    with psycopg.connect(store.url, autocommit=True, prepare_threshold=None) as connection:
        began = time.monotonic()
        while deleted := connection.execute(statement, [naive(store.cutoff)]).fetchall()[0][0]:
            total += deleted
        return total, time.monotonic() - began
