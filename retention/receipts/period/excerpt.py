"""The part of the audit chain that a report rests on. No entry is handed out unchecked.

The period's own stretch is walked link by link. An entry from outside it is checked against its hash, and
against the entry after it. Every query follows an index, so the rest of the history costs nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Count, F, Max, Min, QuerySet
from django.utils.translation import gettext as _

from retention.audit.actions import Action
from retention.audit.breaks import accepted_breaks
from retention.audit.findings import Finding, Kind
from retention.audit.models import GENESIS, ChainHead, Entry, Outcome, Verification
from retention.audit.proof import first_break, guards_in_place, read_head
from retention.audit.provenance import Provenance, provenance_of
from retention.audit.reading import read
from retention.audit.verifications import findings_of, latest_result
from retention.core.errors import invalid
from retention.receipts.period.periods import Period, spelled

MOST_ENTRIES = 250_000  # all are checked while the caller waits
_CHUNK = 500  # SQL Server takes 2,100 parameters
_FINDINGS_NAMED = 20

# `IN` makes every engine use the index by time, which begins with this flag.
_BY_TIME = Entry.objects.filter(backdated__in=[False, True])


class Excerpt:
    def __init__(self, period: Period) -> None:
        self.period = period
        self.head, stray = read_head()
        self._found = [stray] if stray else []
        self._within = _BY_TIME.filter(at__gte=period.after, at__lt=period.before)
        self.first, self.last = self._stretch()
        self._outside: set[int] = set()
        self._walk()

    def during(self, actions: Iterable[Action]) -> list[Entry]:
        """What was done or failed in the period, in the order of events."""
        return list(self._checked(_done(self._within, actions)))

    def refused(self) -> Iterator[Entry]:
        return self._checked(self._within.filter(outcome=Outcome.REFUSED))

    def until_the_end(self, actions: Iterable[Action]) -> list[Entry]:
        """From the history's beginning, so only for actions that people take now and then."""
        entries = self._checked(_done(Entry.objects.filter(id__lte=self.last), actions))
        return [entry for entry in entries if entry.at < self.period.before]

    def about(self, subjects: Iterable[str], actions: Sequence[Action]) -> dict[str, list[Entry]]:
        """Each subject's entries, whenever they were written."""
        stories: dict[str, list[Entry]] = {subject: [] for subject in subjects}
        for some in _chunks(list(stories)):
            for entry in self._checked(_done(Entry.objects.filter(subject__in=some), actions)):
                stories[entry.subject].append(entry)
        return stories

    def provenance(self, entries: Sequence[Entry]) -> dict[int, Provenance]:
        """By entry id. Nobody is named on the word of a damaged entry."""
        found = provenance_of(entries)
        sources = {source.id for each in found.values() for source in each.sources}
        damaged = sources - {entry.id for entry in self._sound(sorted(sources))}
        return {
            number: Provenance(each.request, waivers=each.waivers, copy=each.copy)
            if damaged.intersection(source.id for source in each.sources)
            else each
            for number, each in found.items()
        }

    @property
    def findings(self) -> list[Finding]:
        """The damage met so far, with each entry named once."""
        by_entry: dict[int | None, Finding] = {}
        for finding in self._found:
            by_entry.setdefault(finding.entry, finding)
        return list(by_entry.values())[:_FINDINGS_NAMED]

    def verification(self) -> dict[str, Any]:
        """Ask last, once everything has been read."""
        full = latest_result()
        findings = list(dict.fromkeys([*self.findings, *(findings_of(full) if full else [])]))
        return {
            "intact": not any(finding.is_damage for finding in findings),
            "findings": [{**asdict(finding), "text": str(finding)} for finding in findings],
            "checked": {"first": self.first, "last": self.last, "others": len(self._outside)},
            "head": {"length": self.head.length, "hash": self.head.hash},
            "latest_full": _summary(full) if full else None,
            "accepted_breaks": [accepted.entry for accepted in accepted_breaks()],
        }

    def _stretch(self) -> tuple[int, int]:
        """The period's entries and a neighbour on each side, so that none can be cut off an edge unseen."""
        # Expressions, so that the planner does not walk the primary key in the hope of meeting the period.
        own = self._within.aggregate(count=Count("id"), first=Min(F("id") + 0), last=Max(F("id") + 0))
        if own["count"] > MOST_ENTRIES:
            message = _(
                "This period is too long: it has %(count)d audit entries, and a report reads at most "
                "%(most)d. Split it."
            )
            raise invalid("before", message % {"count": own["count"], "most": MOST_ENTRIES})
        punctual = Entry.objects.filter(backdated__in=[False]).values_list("id", flat=True)
        earlier = punctual.filter(at__lt=self.period.after).order_by("-at", "-id").first() or 1
        later = punctual.filter(at__gte=self.period.before).order_by("at", "id").first() or self.head.length
        first, last = min(earlier, (own["first"] or later) - 1), max(later, (own["last"] or 0) + 1)
        return min(max(first, 1), self.head.length), min(last, self.head.length)

    def _walk(self) -> None:
        if not guards_in_place():
            self._found.append(Finding(Kind.UNGUARDED))
        stored = Entry.objects.filter(id__in=[self.first, self.last])
        ends = {entry.id: entry for entry in read(stored)}
        end = self.head
        if self.last < end.length:
            end = ChainHead(length=self.last, hash=ends[self.last].hash if self.last in ends else "")
        link = ends[self.first].previous_hash if self.first > 1 and self.first in ends else GENESIS
        if broken := first_break(end, start=max(self.first - 1, 0), start_hash=link):
            if broken.kind == Kind.TRUNCATED and end is not self.head:
                broken = Finding(Kind.REMOVED, broken.entry)  # the history goes on after the stretch
            self._found.insert(0, broken)

    def _checked(self, entries: QuerySet[Entry]) -> Iterator[Entry]:
        numbers = entries.values_list("id", flat=True)
        return self._sound(sorted(number for number in numbers if number <= self.head.length))

    def _sound(self, numbers: list[int]) -> Iterator[Entry]:
        """Those that are as they were written. The others become findings."""
        for some in _chunks(numbers):
            following = Entry.objects.filter(id__in=[number + 1 for number in some])
            links = dict(following.values_list("id", "previous_hash"))
            links[self.head.length + 1] = self.head.hash
            for entry in read(Entry.objects.filter(id__in=some).order_by("id")):
                if not self.first <= entry.id <= self.last:
                    self._outside.add(entry.id)
                if entry.id + 1 not in links:
                    self._found.append(Finding(Kind.REMOVED, entry.id + 1))
                if entry.fits and links.get(entry.id + 1, entry.hash) == entry.hash:
                    yield entry
                else:
                    self._found.append(Finding(Kind.EDITED, entry.id))


def _done(entries: QuerySet[Entry], actions: Iterable[Action]) -> QuerySet[Entry]:
    return entries.filter(action__in=[action.code for action in actions]).exclude(outcome=Outcome.REFUSED)


def _chunks(values: list[Any]) -> Iterator[list[Any]]:
    return (values[first : first + _CHUNK] for first in range(0, len(values), _CHUNK))


def _summary(verification: Verification) -> dict[str, Any]:
    return {
        "at": spelled(verification.updated_at),
        "state": verification.state,
        "entries": verification.entries,
        "checkpoints": verification.checkpoints,
        "signed_length": verification.signed_length,
    }
