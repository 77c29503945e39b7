"""Describes charts for `{% chart %}`, which draws one and offers its figures as a table."""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from django.utils import dateformat
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from retention.web.components.times import in_viewer_zone, moment_text, to_datetime


class Series(NamedTuple):
    name: Any
    values: Sequence[float | None]
    role: str = "main"  # its colour: main, second or expired


class Cutoff(NamedTuple):
    label: str
    position: float  # in bars from the left edge, so 2.5 is the middle of the third


class Bar(NamedTuple):
    label: Any
    value: int
    expired: int = 0  # the part of `value` that would be deleted
    url: str = ""


@dataclass(frozen=True)
class Chart:
    type: str
    title: Any
    axis: Any  # what the labels are
    labels: Sequence[Any]
    series: Sequence[Series]
    urls: Sequence[str] = field(default_factory=list)
    cutoff: Cutoff | None = None

    @property
    def has_data(self) -> bool:
        return any(value is not None for series in self.series for value in series.values)

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "label": label,
                "url": self.urls[at] if self.urls else "",
                "values": [each.values[at] for each in self.series],
            }
            for at, label in enumerate(self.labels)
        ]

    def as_json(self) -> str:
        spec = {
            "type": self.type,
            "labels": list(self.labels),
            "series": [{**each._asdict(), "values": list(each.values)} for each in self.series],
            "urls": list(self.urls),
            "cutoff": self.cutoff.position if self.cutoff else None,
        }
        return json.dumps(spec, default=str, separators=(",", ":"))


def bars(
    title: Any, items: Sequence[Bar], *, axis: Any = "", unit: Any = "", cutoff: Cutoff | None = None
) -> Chart:
    series = [Series(unit or _("Rows"), [bar.value for bar in items])]
    if any(bar.expired for bar in items):
        series = [
            Series(_("Kept"), [bar.value - bar.expired for bar in items]),
            Series(_("Past the cutoff"), [bar.expired for bar in items], "expired"),
        ]
    labels, urls = [bar.label for bar in items], [bar.url for bar in items]
    return Chart("bar", title, axis or _("Age"), labels, series, urls, cutoff)


def histogram(
    title: Any,
    edges: Sequence[datetime | str],
    counts: Sequence[int],
    *,
    cutoff: datetime | str | None = None,
    expired: Sequence[int] | None = None,
    link: Callable[[datetime | None, datetime | None], str] | None = None,
    unit: Any = "",
) -> Chart:
    """Bars over time from `JobStore.histogram`: one before the first edge, and one from each edge on.

    `link` is given a bar's start and end, of which the outermost are None.
    """
    times = [to_datetime(edge) for edge in edges]
    names = _time_labels(times)
    labels = [_("Before %(time)s") % {"time": names[0]}, *names]
    spans = pairwise([None, *times, None])
    items = [
        Bar(label, count, gone, link(*span) if link and count else "")
        for label, count, gone, span in zip(labels, counts, expired or [0] * len(counts), spans, strict=True)
    ]
    line = _cutoff_among(times, to_datetime(cutoff)) if cutoff else None
    return bars(title, items, axis=_("From"), unit=unit, cutoff=line)


def lines(title: Any, times: Sequence[datetime | str], first: Series, second: Series | None = None) -> Chart:
    """One or two series over evenly spaced times. None is a gap."""
    series = [first] if second is None else [first, second._replace(role="second")]
    return Chart("line", title, _("Time"), _time_labels([to_datetime(time) for time in times]), series)


def batch_times(title: Any, milliseconds: Sequence[float], *, first: int = 1) -> Chart:
    labels = [str(first + at) for at in range(len(milliseconds))]
    series = Series(_("Milliseconds per batch"), [round(value, 1) for value in milliseconds])
    return Chart("line", title, _("Batch"), labels, [series])


def _time_labels(times: Sequence[datetime]) -> list[str]:
    step = min((later - earlier for earlier, later in pairwise(times)), default=timedelta(days=1))
    if step < timedelta(hours=23):  # a day is 23 hours long when the clocks go forward
        pattern = pgettext("date format", "j M") + ", H:i"
    elif times and times[-1] - times[0] > timedelta(days=300):
        pattern = pgettext("date format", "j M Y")
    else:
        pattern = pgettext("date format", "j M")
    return [dateformat.format(in_viewer_zone(time), pattern) for time in times]


def _cutoff_among(edges: Sequence[datetime], cutoff: datetime) -> Cutoff:
    bar = bisect_left(edges, cutoff)
    if 0 < bar < len(edges):
        within = (cutoff - edges[bar - 1]) / (edges[bar] - edges[bar - 1])
    else:  # the outer bars have no width in time
        within = 1 if cutoff == edges[0] else 0.5
    return Cutoff(_("Cutoff: %(time)s") % {"time": moment_text(cutoff)}, bar + within)
