"""Why a purge's jobs failed, and which of those causes deserve a second look.

Findings and warnings name a cause by its id alone, because a message can imitate a label.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy

from approvals.models import Request
from retention.causes.labels import known_causes
from retention.causes.models import RootCause
from retention.causes.reads import causes_of, kinds_in
from retention.causes.summaries import NEW_FOR, Trend, overview
from retention.clocks.services import safe_now
from retention.filters.meaning import rows_named
from retention.holds.coverage import Coverage
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.rows import Stamp, to_stamp

_MOST_LISTED = 200
_FLAGGED_AT_A_GLANCE, _OTHERS_AT_A_GLANCE = 5, 3
_IDS_IN_A_WARNING = 3
# A stranger has at most this share of a purge of at least so many rows.
_STRANGERS_SHARE, _LARGE_PURGE = 0.01, 500
_MOST_PICKED = 3  # a filter that names more causes than this has taken them wholesale


class Concern(models.TextChoices):
    """The gravest first. A cause has only the first that applies."""

    RETURNED = "returned", gettext_lazy("Marked as fixed, and failing again")
    NEW = "new", gettext_lazy("Began only lately")
    GROWING = "growing", gettext_lazy("Failing more and more often")
    STRANGER = "stranger", gettext_lazy("Unlike the rest of this purge")


_WARNINGS = {
    Concern.RETURNED: ngettext_lazy(
        "%(rows)s job has a cause that was marked as fixed and is back (%(causes)s)",
        "%(rows)s jobs have a cause that was marked as fixed and is back (%(causes)s)",
        "count",
    ),
    Concern.NEW: ngettext_lazy(
        "%(rows)s job has a new cause (%(causes)s)", "%(rows)s jobs have a new cause (%(causes)s)", "count"
    ),
    Concern.GROWING: ngettext_lazy(
        "%(rows)s job has a cause that is still growing (%(causes)s)",
        "%(rows)s jobs have a cause that is still growing (%(causes)s)",
        "count",
    ),
    Concern.STRANGER: ngettext_lazy(
        "%(rows)s job has a cause that is rare in this purge (%(causes)s)",
        "%(rows)s jobs have a cause that is rare in this purge (%(causes)s)",
        "count",
    ),
}
_OF_TRENDS = {Trend.NEW.value: Concern.NEW, Trend.GROWING.value: Concern.GROWING}


@dataclass(frozen=True)
class Share:
    cause: RootCause
    row_count: int
    trend: str  # today's, in the whole DLQ. Empty if the index has no row of the cause
    concern: Concern | None


@dataclass(frozen=True)
class Breakdown:
    shares: list[Share]  # the largest first
    row_count: int  # of all its causes, listed or not
    cause_count: int

    @property
    def at_a_glance(self) -> list[Share]:
        """The largest, below those that deserve a second look."""
        flagged = [each for concern in Concern for each in self.shares if each.concern == concern]
        others = [each for each in self.shares if not each.concern]
        return (
            flagged[:_FLAGGED_AT_A_GLANCE]
            + others[: max(_OTHERS_AT_A_GLANCE, _FLAGGED_AT_A_GLANCE - len(flagged))]
        )

    @property
    def further(self) -> list[Share]:
        shown = {each.cause.pk for each in self.at_a_glance}
        return [each for each in self.shares if each.cause.pk not in shown]

    @property
    def unlisted_causes(self) -> int:
        return self.cause_count - len(self.shares)

    @property
    def unlisted_rows(self) -> int:
        return self.row_count - sum(each.row_count for each in self.shares)

    @property
    def warnings(self) -> list[str]:
        """One for each concern. They hold frozen counts only, so a new failure does not outdate a page."""
        sentences = []
        for concern, sentence in _WARNINGS.items():
            if shares := [each for each in self.shares if each.concern == concern]:
                causes = ", ".join(each.cause.pk for each in shares[:_IDS_IN_A_WARNING])
                if len(shares) > _IDS_IN_A_WARNING:
                    causes = _("%(causes)s and others") % {"causes": causes}
                rows = sum(each.row_count for each in shares)
                sentences.append(sentence % {"count": rows, "rows": intcomma(rows), "causes": causes})
        return sentences


def cause_findings(counts: Mapping[str, int], oldest: Mapping[str, Stamp]) -> dict[str, Any]:
    """Of very many causes it lists the largest, and leaves half the room to those that are of concern now."""
    listed = largest = sorted(counts, key=lambda id: (-counts[id], id))
    if len(largest) > _MOST_LISTED:
        trends, records = _trends(), known_causes(largest)
        flagged = [
            id for id in largest if id in records and _concern_of(records[id], trends.get(id), oldest.get(id))
        ]
        kept = set(list(dict.fromkeys([*flagged[: _MOST_LISTED // 2], *largest]))[:_MOST_LISTED])
        listed = [id for id in largest if id in kept]
    return {
        "listed": [{"id": id, "rows": counts[id], "oldest": oldest.get(id)} for id in listed],
        "count": len(counts),
    }


def breakdowns_of(requests: Sequence[Request]) -> dict[int, Breakdown]:
    """By id. A request that an earlier release froze has none."""
    with_causes = [each for each in requests if each.kind == "purge" and "causes" in each.findings]
    trends = _trends() if with_causes else {}
    records = known_causes({one["id"] for each in with_causes for one in each.findings["causes"]["listed"]})
    return {
        each.pk: _breakdown(each.findings, each.terms["filter"].get("causes", ()), trends, records)
        for each in with_causes
    }


def expected_breakdown(store: JobStore, selection: Selection) -> Breakdown:
    """For the form, from the index. Held rows are left out, as freezing leaves them."""
    counts = _count_unheld(store, selection)
    found: dict[str, Any] = {"causes": cause_findings(counts, {}), "row_count": counts.total()}
    records = known_causes([each["id"] for each in found["causes"]["listed"]])
    return _breakdown(found, selection.filter.causes, _trends(), records)


def _count_unheld(store: JobStore, selection: Selection) -> Counter[str]:
    chosen, coverage = selection.filter, Coverage.of(selection.table, safe_now(store))
    if chosen.ids:
        # The job store finds an id at once, where the index would have to be read through.
        rows = list(rows_named(store, selection.without_causes()))
        held = coverage.held_keys(rows)
        causes = causes_of([row for row in rows if row.key not in held]).values()
        return Counter(cause for cause in causes if not chosen.causes or cause in chosen.causes)
    counts = Counter[str]()
    for kind in kinds_in(replace(selection, excluding=coverage.filters)):
        counts[kind.cause] += kind.rows
    for part in coverage.named_parts(selection.without_causes()):
        counts -= Counter(causes_of(store.scan(part, limit=max(store.count(part), 1))).values())
    return counts


def _breakdown(
    found: Mapping[str, Any], named: Collection[str], trends: dict[str, str], records: dict[str, RootCause]
) -> Breakdown:
    total, listed = found["row_count"], found["causes"]["listed"]
    strangers = _small_beside_the_rest({each["id"]: each["rows"] for each in listed}, total)
    if len(named) <= _MOST_PICKED:
        strangers.difference_update(named)
    shares = []
    for each in listed:
        id = each["id"]
        cause, trend = records.get(id) or RootCause(id, exception=id), trends.get(id, "")
        is_stranger = id in strangers and not cause.mark  # someone has looked at one that is marked
        concern = _concern_of(cause, trend, each.get("oldest")) or (Concern.STRANGER if is_stranger else None)
        shares.append(Share(cause, each["rows"], trend, concern))
    return Breakdown(shares, total, found["causes"]["count"])


def _small_beside_the_rest(counts: Mapping[str, int], total: int) -> set[str]:
    """None stands out in a purge that is mostly made of small causes."""
    small = {id for id, rows in counts.items() if rows <= total * _STRANGERS_SHARE}
    in_large = sum(rows for id, rows in counts.items() if id not in small)
    return small if total >= _LARGE_PURGE and 2 * in_large > total else set()


def _concern_of(cause: RootCause, trend: str | None, oldest: Stamp | None) -> Concern | None:
    """A cause that the index has not met has no trend, and is judged by its oldest frozen row."""
    if cause.returned_at:
        return Concern.RETURNED
    if trend:
        return _OF_TRENDS.get(trend)
    is_new = oldest and min(oldest, cause.began_at or oldest) > to_stamp(timezone.now() - NEW_FOR)
    return Concern.NEW if is_new else None


def _trends() -> dict[str, str]:
    return {summary.id: summary.trend for summary in overview().causes}
