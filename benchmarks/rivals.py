"""What a DBA would run instead of the console."""

import json
import time
from collections.abc import Sequence
from typing import Any

import psycopg

from benchmarks.stores import Store, stamp

BATCH_SIZE = 1000


def plain_loop(store: Store) -> tuple[int, float]:
    """Rows deleted and seconds taken. Each batch is one round trip, as fast as such a loop gets."""
    statement, total = store.dialect.delete_oldest(store.shape, BATCH_SIZE), 0
    with store.connected(replan=True) as execute:
        began = time.monotonic()
        while deleted := execute(statement, stamp(store.cutoff))[0][0]:
            total += deleted
        return total, time.monotonic() - began


def plain_inserts(store: Store, rows: Sequence[Sequence[Any]]) -> float:
    """Seconds to put back rows that are already in memory. Even their JSON is made beforehand."""
    statement, names = store.dialect.insert_json(store.shape), list(store.shape.columns)
    batches = [
        json.dumps([dict(zip(names, row, strict=True)) for row in rows[start : start + BATCH_SIZE]])
        for start in range(0, len(rows), BATCH_SIZE)
    ]
    with store.connected() as execute:
        began = time.monotonic()
        for batch in batches:
            execute(statement, batch)
        return time.monotonic() - began


def plain_read(store: Store, columns: Sequence[str]) -> float:
    """Seconds to fetch every row through one cursor, in no order, and do nothing with it."""
    names = ", ".join(f'"{name}"' for name in columns)
    with psycopg.connect(store.url) as connection, connection.cursor("plain") as cursor:
        began = time.monotonic()
        cursor.execute(f"SELECT {names} FROM {store.shape.table}".encode())
        while cursor.fetchmany(BATCH_SIZE):
            pass
        return time.monotonic() - began
