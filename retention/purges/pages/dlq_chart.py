"""Failed jobs over time. Each bar leads to the same filter, narrowed to its own span."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.purges.pages.filter_forms import filter_query
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.rows import Group
from retention.store.stamps import from_stamp, to_stamp
from retention.store.tables import Table
from retention.web.charts import Chart, histogram

_DAY = timedelta(days=1)
_STEPS = [timedelta(minutes=m) for m in (1, 5, 15, 30, 60, 180, 360)] + [_DAY * d for d in (1, 7, 28, 91)]
_MOST_BARS = 60
# One row dated in the year 1 or 9999 must not flatten the rest. The outer bars take in such rows.
_FURTHEST_BACK, _FURTHEST_AHEAD = _DAY * 3650, _DAY


def failures_over_time(store: JobStore, chosen: Filter, total: Group, purgeable_before: datetime) -> Chart:
    edges = _edges(from_stamp(total.oldest), from_stamp(total.newest))
    counts = store.histogram(Selection(Table.DLQ, chosen), [to_stamp(edge) for edge in edges])

    def link(start: datetime | None, end: datetime | None) -> str:
        after = max(filter(None, (start, chosen.after)), default=None)
        before = min(filter(None, (end, chosen.before)), default=None)
        return f"{reverse('purges:dlq')}?{filter_query(replace(chosen, after=after, before=before))}"

    line = purgeable_before if total.oldest < to_stamp(purgeable_before) <= total.newest else None
    chart = histogram(_("Failures over time"), edges, counts, cutoff=line, link=link, unit=_("Failed jobs"))
    if chart.cutoff:
        return replace(chart, cutoff=chart.cutoff._replace(label=_("Minimum retention")))
    return chart


def _edges(oldest: datetime, newest: datetime) -> list[datetime]:
    """On the viewer's round minutes, hours or midnights. The first bar starts with the oldest row."""
    now = timezone.now()
    oldest, newest = (min(max(end, now - _FURTHEST_BACK), now + _FURTHEST_AHEAD) for end in (oldest, newest))
    step = next(step for step in _STEPS if (newest - oldest) / step < _MOST_BARS)
    edge = timezone.localtime(oldest).replace(hour=0, minute=0, second=0, microsecond=0)
    if step < _DAY:
        # Days are counted on the wall clock, and shorter steps in real time, so a clock change loses none.
        edge = edge.astimezone(UTC)
        edge += (oldest - edge) // step * step
    edges: list[datetime] = []
    while (edge := edge + step) <= newest or len(edges) < 2:
        edges.append(edge.astimezone(UTC))
    return edges
