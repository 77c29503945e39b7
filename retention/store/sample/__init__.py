"""A job store to try the console on: the queue's tables, filled with a made-up year."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

from django.utils.translation import gettext as _

from retention.core.bulk import chunks
from retention.store import chokaq
from retention.store.connection import connect
from retention.store.errors import StoreError, StoreReadOnly
from retention.store.rows import to_stamp
from retention.store.sample.lifelike import LifelikeRows
from retention.store.sample.plain import PlainRows, Values
from retention.store.sample.year import Calendar
from retention.store.schema import Shape
from retention.store.sql.session import Session

ROWS_PER_INSERT = 2000
# Building an index on many millions of rows is one statement.
TIME_LIMIT_SECONDS = 3600


class SampleSize(NamedTuple):
    archive: int = 60_000
    dlq: int = 12_000
    metrics: int = 20_000
    hot: int = 200


def create_sample(
    size: SampleSize = SampleSize(),  # noqa: B008 (a tuple)
    *,
    seed: int | None = None,
    plain: bool = False,
    progress: Callable[[int], object] = lambda rows: None,
) -> None:
    """Fill the configured job store, which must have none of the queue's tables.

    A seed gives the same jobs each time, as old as before. `progress` is told each number of rows written.
    `plain` gives short errors and payloads, in place of whole stack traces and customers who recur.
    """
    store = connect(time_limit=TIME_LIMIT_SECONDS, create_file=True)
    # One transaction, which closing the session rolls back, so an interrupted sample leaves nothing behind.
    with closing(store.session) as session:
        present = {table.lower() for table, _column in store.catalog.columns()}
        if taken := [shape.name for shape in chokaq.SHAPES if shape.name.lower() in present]:
            problem = _(
                "The job store already has %(tables)s, so nothing was changed."
                " Point RETENTION_STORE_URL or RETENTION_STORE_SCHEMA at an empty one."
            )
            raise StoreError(problem % {"tables": ", ".join(taken)})
        try:
            session.begin_schema()
            now = datetime.now(UTC)
            rows = (PlainRows if plain else LifelikeRows)(Calendar(now), Random(seed))
            _fill(session, size, rows, now, progress)
            session.run("COMMIT TRANSACTION")
        except StoreReadOnly:
            raise StoreReadOnly(
                _("This login may not create tables in the job store. Use its owner's for sample_store.")
            ) from None
        session.analyze([shape.name for shape in chokaq.SHAPES])


def _fill(
    session: Session, size: SampleSize, rows: PlainRows, now: datetime, progress: Callable[[int], object]
) -> None:
    def write(shape: Shape, rows: Iterable[Values]) -> Counter[str]:
        by_queue: Counter[str] = Counter()
        for some in chunks(rows, ROWS_PER_INSERT):
            session.insert(shape.name, shape.columns, some)
            by_queue.update(row[1] for row in some)
            progress(len(some))
        return by_queue

    for shape in chokaq.SHAPES:
        session.run(session.table_definition(shape))
    succeeded, failed = (
        write(chokaq.ARCHIVE, rows.archive(size.archive)),
        write(chokaq.DLQ, rows.dlq(size.dlq)),
    )
    write(chokaq.METRICS, rows.metrics(size.metrics))
    write(chokaq.HOT, rows.hot(size.hot))
    if queues := sorted(succeeded | failed):
        totals = [(name, succeeded[name], failed[name], 0, to_stamp(now)) for name in queues]
        session.insert(chokaq.COUNTERS.name, chokaq.COUNTERS.columns, totals)
    # The time of the first migration is part of a store's identity, so no two samples are alike.
    versions = [(number, "Sample", None, to_stamp(now)) for number in range(1, chokaq.KNOWN_VERSION + 1)]
    session.insert(chokaq.MIGRATIONS.name, chokaq.MIGRATIONS.columns, versions)
    for index in chokaq.INDEXES:
        session.run(session.index_definition(index))
