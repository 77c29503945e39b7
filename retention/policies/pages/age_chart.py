"""A policy's rows by age, with its cutoff drawn in."""

from bisect import bisect_left
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.policies.models import Policy
from retention.policies.reach import Preview, scope
from retention.store.interface import JobStore
from retention.store.stamps import from_stamp, to_stamp
from retention.web.charts import Chart, histogram

_STEPS = [timedelta(hours=hours) for hours in (1, 6, 24, 48, 7 * 24, 14 * 24, 30 * 24, 91 * 24)]
_MOST_BARS = 40


def age_chart(store: JobStore, policy: Policy, found: Preview) -> Chart | None:
    """None if the policy has no rows of any age."""
    selection = scope(policy.table, policy.queue, (other.queue for other in found.overriding))
    if not (oldest := store.scan(selection, limit=1)):
        return None
    edges, cutoff = _edges(from_stamp(oldest[0].at)), found.cutoff
    if cutoff is None:
        return histogram(_("Rows by age"), edges, store.histogram(selection, list(map(to_stamp, edges))))
    # One pass serves both series: the cutoff is an edge too, and the bar that it splits is joined again.
    split = bisect_left(edges, cutoff)
    parts = store.histogram(selection, list(map(to_stamp, [*edges[:split], cutoff, *edges[split:]])))
    counts = [*parts[:split], parts[split] + parts[split + 1], *parts[split + 2 :]]
    expired = parts[: split + 1] + [0] * (len(edges) - split)
    return histogram(_("Rows by age"), edges, counts, cutoff=cutoff, expired=expired)


def _edges(oldest: datetime) -> list[datetime]:
    """On the viewer's hours or midnights. Rows older than the widest chart share its first bar."""
    now = timezone.localtime()
    span = max(now - oldest, timedelta(days=1))
    step = next((step for step in _STEPS if span / step <= _MOST_BARS), _STEPS[-1])
    last = now.replace(minute=0, second=0, microsecond=0)
    if step >= timedelta(days=1):
        last = last.replace(hour=0) + timedelta(days=1) - step
    edges = (last - step * back for back in range(min((last - now + span) // step + 1, _MOST_BARS) + 1))
    # A clock change can make two local times one moment.
    return sorted({from_stamp(to_stamp(edge)) for edge in edges})
