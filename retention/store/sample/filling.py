"""Makes and fills the tables in one transaction, so that an interrupted sample leaves nothing behind."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple

from django.utils.translation import gettext as _

from retention.core.bulk import chunks
from retention.store.connection import connect
from retention.store.errors import StoreError, StoreReadOnly
from retention.store.sample.rows import Rows, Values
from retention.store.sample.workload import Calendar
from retention.store.schema import (
    ARCHIVE,
    COUNTERS,
    DLQ,
    HOT,
    INDEXES,
    KNOWN_VERSION,
    METRICS,
    MIGRATIONS,
    SHAPES,
    Shape,
)
from retention.store.sql.link import Link
from retention.store.stamps import to_stamp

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
    progress: Callable[[int], object] = lambda rows: None,
) -> None:
    """Fill the configured job store, which must have none of the queue's tables.

    A seed gives the same jobs each time, as old as before. `progress` is told each number of rows written.
    """
    store = connect(time_limit=TIME_LIMIT_SECONDS, create_file=True)
    # Closing the link rolls back whatever is not committed.
    with closing(store.link) as link:
        present = {table.lower() for table, _column in store.catalog.columns()}
        if taken := [shape.name for shape in SHAPES if shape.name.lower() in present]:
            problem = _(
                "The job store already has %(tables)s, so nothing was changed."
                " Point RETENTION_STORE_URL or RETENTION_STORE_SCHEMA at an empty one."
            )
            raise StoreError(problem % {"tables": ", ".join(taken)})
        try:
            link.begin_schema()
            _fill(link, size, Random(seed), progress)
            link.run("COMMIT TRANSACTION")
        except StoreReadOnly:
            raise StoreReadOnly(
                _("This login may not create tables in the job store. Use its owner's for sample_store.")
            ) from None
        link.analyze([shape.name for shape in SHAPES])


def _fill(link: Link, size: SampleSize, random: Random, progress: Callable[[int], object]) -> None:
    def write(shape: Shape, rows: Iterable[Values]) -> Counter[str]:
        by_queue: Counter[str] = Counter()
        for some in chunks(rows, ROWS_PER_INSERT):
            link.insert(shape.name, shape.columns, some)
            by_queue.update(row[1] for row in some)
            progress(len(some))
        return by_queue

    for shape in SHAPES:
        link.run(shape.create(link))
    now = datetime.now(UTC)
    rows = Rows(Calendar(now), random)
    succeeded, failed = write(ARCHIVE, rows.archive(size.archive)), write(DLQ, rows.dlq(size.dlq))
    write(METRICS, rows.metrics(size.metrics))
    write(HOT, rows.hot(size.hot))
    if queues := sorted(succeeded | failed):
        totals = [(name, succeeded[name], failed[name], 0, to_stamp(now)) for name in queues]
        link.insert(COUNTERS.name, COUNTERS.columns, totals)
    # The time of the first migration is part of a store's identity, so no two samples are alike.
    versions = [(number, "Sample", None, to_stamp(now)) for number in range(1, KNOWN_VERSION + 1)]
    link.insert(MIGRATIONS.name, MIGRATIONS.columns, versions)
    for index in INDEXES:
        link.run(index.create(link))
