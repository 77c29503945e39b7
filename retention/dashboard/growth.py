"""A table's net growth, from the difference between two of the worker's counts."""

from datetime import timedelta

from retention.dashboard.models import PastSize, TableFigure
from retention.store.pin import pinned

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
# A whole week takes in the weekend, and the turn of a weekly policy.
_USUAL_SPAN = timedelta(days=7)
_KEPT_FOR = timedelta(days=35)  # so that a worker which was away for a month still has a count to go by


def measure_growth(figure: TableFigure) -> None:
    """For a figure that was just counted. The caller holds the console's lock, and saves it."""
    now, store = figure.gathered_at, str(pinned())
    assert now
    sizes = PastSize.objects.filter(table=figure.table)
    sizes.exclude(store=store, at__range=(now - _KEPT_FOR, now)).delete()
    if not sizes.filter(at__gt=now - _HOUR).exists():
        sizes.create(table=figure.table, store=store, at=now, rows=figure.rows, bytes=figure.bytes)
    figure.growth_days = figure.growth_rows = figure.growth_bytes = None
    if then := min(sizes.filter(at__lte=now - _DAY), key=lambda size: _misfit(now - size.at), default=None):
        figure.growth_days = days = (now - then.at) / _DAY
        figure.growth_rows = (figure.rows - then.rows) / days
        if figure.bytes is not None and then.bytes is not None:
            figure.growth_bytes = (figure.bytes - then.bytes) / days


def _misfit(span: timedelta) -> tuple[bool, timedelta]:
    """Whole days come first: a table that is cleaned each night grows between any other two times."""
    return min(span % _DAY, -span % _DAY) > _HOUR, abs(span - _USUAL_SPAN)
