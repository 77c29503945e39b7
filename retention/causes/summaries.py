"""Each cause at a glance: how many rows it has, where, since when, and which way it is going."""

from bisect import bisect_right
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from math import sqrt

from django.db import models
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import pgettext_lazy

from retention.causes.labels import known_causes
from retention.causes.models import Index, RootCause
from retention.causes.reads import has_other_rules, kinds_in
from retention.store.filters import Filter, Selection, fold
from retention.store.rows import Stamp, from_stamp, to_stamp
from retention.store.tables import Table

# Sent by the worker, with `summaries`, each time that it has added up the whole index again.
overview_refreshed = Signal()

BAR = timedelta(hours=6)
BARS = 28
_DAY = timedelta(days=1)
_BARS_A_DAY = _DAY // BAR
_FURTHEST_AHEAD = _DAY  # a row with a later time is in no bar, or it would be today's for ever
NEW_FOR = timedelta(days=2)
# A cause has stopped when its silence is several of its usual gaps, so a weekly job's is not taken for over.
_GAPS_OF_SILENCE, _LEAST_SILENCE, _MOST_SILENCE = 4, timedelta(days=2), timedelta(days=10)
_GROWTH, _LEAST_GROWTH = 1.5, 5
_REFRESH_EVERY = timedelta(minutes=5)  # the chart and the trends move with the clock


class Trend(models.TextChoices):
    NEW = "new", pgettext_lazy("a cause's trend", "New")
    GROWING = "growing", pgettext_lazy("a cause's trend", "Growing")
    STEADY = "steady", pgettext_lazy("a cause's trend", "Steady")
    STOPPED = "stopped", pgettext_lazy("a cause's trend", "Stopped")


@dataclass
class Summary:
    id: str
    first_seen: Stamp
    last_seen: Stamp
    exception: str = ""
    frame: str = ""
    row_count: int = 0
    trend: str = Trend.STEADY.value  # of all the cause's rows, whatever the filter
    bars: list[int] = field(default_factory=lambda: [0] * BARS)  # the last one ends at the overview's time
    queues: dict[str, int] = field(default_factory=Counter)  # the largest first, and so are the types
    types: dict[str, int] = field(default_factory=Counter)


@dataclass(frozen=True)
class Overview:
    causes: list[Summary]  # the largest first
    at: datetime | None  # None until the worker's first turn


def overview(chosen: Filter | None = None) -> Overview:
    """Without a filter it is ready made, and takes no longer for a larger DLQ."""
    if has_other_rules():
        return Overview([], None)
    stored, at = Index.objects.values_list("overview", "overview_at").first() or ([], None)
    # PostgreSQL does not keep the order of an object's keys.
    whole = [_in_order(Summary(**each)) for each in stored]
    if chosen is None or chosen == Filter(causes=chosen.causes):
        return Overview(
            [each for each in whole if not (chosen and chosen.causes) or each.id in chosen.causes], at
        )
    trends = {each.id: each.trend for each in whole}
    narrowed = _add_up(chosen, at or timezone.now())
    for summary, cause in _with_records(narrowed):
        summary.trend = trends.get(summary.id) or _trend(summary, cause, at or timezone.now())
    return Overview(narrowed, at)


def refresh_overview(*, is_behind: bool = False) -> None:
    """While the newest rows may be unread, silence proves nothing, so a cause keeps the trend that it had."""
    index, now = Index.current(), timezone.now()
    is_fresh = index.overview_at and now - _REFRESH_EVERY < index.overview_at <= now
    if (is_fresh and index.overview_revision == index.revision) or has_other_rules():
        return
    summaries = _add_up(Filter(), now)
    last_shown = overview().causes if is_behind else []
    earlier = {each.id: each.trend for each in last_shown if each.trend != Trend.NEW}
    for summary, cause in _with_records(summaries):
        if not cause.began_at or summary.first_seen < cause.began_at:
            cause.began_at = summary.first_seen
            cause.save(update_fields=["began_at"])
        summary.trend = _trend(summary, cause, now)
        if is_behind and summary.trend in (Trend.STEADY, Trend.STOPPED):
            summary.trend = earlier.get(summary.id, Trend.STEADY.value)
    # Blocks that changed while they were added up may have been missed.
    if Index.objects.filter(revision=index.revision).update(
        overview=list(map(asdict, summaries)), overview_at=now, overview_revision=index.revision
    ):
        overview_refreshed.send(sender=Index, summaries=summaries)


def _add_up(chosen: Filter, now: datetime) -> list[Summary]:
    edges = [to_stamp(now - BAR * bars) for bars in range(BARS, 0, -1)]
    edges.append(to_stamp(now + _FURTHEST_AHEAD))
    found: dict[str, Summary] = {}
    for cause, queue, type, _reason, rows, first, last in kinds_in(Selection(Table.DLQ, chosen), edges):
        if (summary := found.get(cause)) is None:
            summary = found[cause] = Summary(cause, first, last)
        summary.first_seen, summary.last_seen = min(summary.first_seen, first), max(summary.last_seen, last)
        summary.row_count += rows
        summary.queues[queue] += rows
        summary.types[type] += rows
        if 0 < (bar := bisect_right(edges, first)) <= BARS:
            summary.bars[bar - 1] += rows
    return sorted(map(_in_order, found.values()), key=lambda summary: (-summary.row_count, summary.id))


def _in_order(summary: Summary) -> Summary:
    summary.queues, summary.types = _largest_first(summary.queues), _largest_first(summary.types)
    return summary


def _largest_first(counts: dict[str, int]) -> dict[str, int]:
    spelt: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for name, rows in counts.items():
        totals[spelt.setdefault(fold(name), name)] += rows
    return dict(totals.most_common())


def _with_records(summaries: list[Summary]) -> list[tuple[Summary, RootCause]]:
    """Also gives each summary its label."""
    records = known_causes([summary.id for summary in summaries])
    for summary in summaries:
        summary.exception, summary.frame = records[summary.id].exception, records[summary.id].frame
    return [(summary, records[summary.id]) for summary in summaries]


def _trend(summary: Summary, cause: RootCause, now: datetime) -> str:
    first, last = from_stamp(summary.first_seen), from_stamp(summary.last_seen)
    age = now - from_stamp(cause.began_at or summary.first_seen)
    if age < NEW_FOR:
        return Trend.NEW.value
    usual_gap = min((last - first) / max(summary.row_count - 1, 1), _MOST_SILENCE)
    if now - last > min(max(usual_gap * _GAPS_OF_SILENCE, _LEAST_SILENCE), _MOST_SILENCE):
        return Trend.STOPPED.value
    today, earlier = sum(summary.bars[-_BARS_A_DAY:]), sum(summary.bars[:-_BARS_A_DAY])
    # Only over the days that still have rows, or a short retention would make every cause grow.
    usual = earlier * _DAY / max(min(now - first, BAR * BARS) - _DAY, BAR)
    # Three standard deviations, so that chance alone seldom makes a small cause grow.
    is_growing = today >= max(usual * _GROWTH, usual + 3 * sqrt(usual), usual + _LEAST_GROWTH)
    return (Trend.GROWING if is_growing else Trend.STEADY).value
