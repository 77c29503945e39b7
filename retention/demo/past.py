"""What the worker would have counted a month ago, so that the demo shows growth from its first minute."""

from datetime import timedelta

from retention.dashboard.models import PastSize, TableFigure
from retention.store.connection import open_store
from retention.store.filters import Selection
from retention.store.pin import pinned
from retention.store.rows import to_stamp
from retention.store.tables import Table

_AGO = timedelta(days=30)


def count_a_month_ago() -> None:
    """Before anything is deleted, a table held just its rows older than that. Its size is taken pro rata."""
    with open_store() as store:
        for figure in TableFigure.objects.all():
            assert figure.gathered_at
            then = figure.gathered_at - _AGO
            rows = store.count(Selection(Table(figure.table), cutoff=to_stamp(then)))
            size = figure.bytes and figure.bytes * rows // figure.rows
            PastSize.objects.create(table=figure.table, store=str(pinned()), at=then, rows=rows, bytes=size)
