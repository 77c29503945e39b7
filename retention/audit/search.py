"""Finding entries, newest first, at a cost that does not grow with the history.

Each filter has an index in order of id. Several filters are met by following the rarest one's index, for a
bounded stretch, and testing the others on what it gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, QuerySet

from retention.audit.models import Entry, Word
from retention.audit.words import key_of, words_in

STRETCH = 2000  # candidates that one query tests
FURTHER = 50  # stretches to cover once someone has asked to go on
_EXPORT_CHUNK = 1000


@dataclass(frozen=True)
class Query:
    actor: str = ""
    action: str = ""
    subject: str = ""  # also matches an entry's thread
    outcome: str = ""
    after: datetime | None = None  # inclusive
    before: datetime | None = None  # exclusive
    q: str = ""  # whole words, all of them


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    next: int | None = None  # the `below` that goes on from here; a page may be short and still have one


def search(query: Query, *, below: int | None = None, limit: int = 50) -> Page:
    """Entries whose id is less than `below`."""
    if (span := _span(query)) is None:
        return Page([])
    lowest, highest = span
    cursor: int | None = highest + 1 if below is None else min(below, highest + 1)
    entries: list[Entry] = []
    for _ in range(1 if below is None else FURTHER):
        if cursor is None or len(entries) == limit:
            break
        page = _stretch(query, lowest, cursor, limit - len(entries))
        entries, cursor = entries + page.entries, page.next
    return Page(entries, cursor)


def every_match(query: Query, *, below: int) -> Iterator[list[Entry]]:
    """All matches, some at a time. No cursor or transaction stays open between them."""
    cursor: int | None = below
    while cursor is not None:
        page = search(query, below=cursor, limit=_EXPORT_CHUNK)
        yield page.entries
        cursor = page.next


def _span(query: Query) -> tuple[int, int] | None:
    """The lowest and highest id that the times allow."""
    # `IN` makes every engine seek on a boolean, which a bare `NOT backdated` does not.
    in_order = Entry.objects.filter(backdated__in=[False]).values_list("id", flat=True)
    lowest = in_order.filter(at__gte=query.after).order_by("at", "id").first() if query.after else 1
    if query.before:
        punctual = in_order.filter(at__lt=query.before).order_by("-at", "-id").first()
        # An expression, so that the planner does not walk the primary key in the hope of meeting one.
        backdated = Entry.objects.filter(backdated__in=[True], at__lt=query.before)
        highest = max(punctual or 0, backdated.aggregate(last=Max(F("id") + 0))["last"] or 0)
    else:
        highest = Entry.objects.aggregate(last=Max("id"))["last"] or 0
    return None if lowest is None or lowest > highest else (lowest, highest)


def _stretch(query: Query, lowest: int, below: int, limit: int) -> Page:
    fields = {name: value for name in ("actor", "action", "outcome") if (value := getattr(query, name))}
    # Two scans, since no index gives "subject or thread" in order of id.
    ways = [{**fields, name: query.subject} for name in ("subject", "thread")] if query.subject else [fields]
    scans = [_scan(query, way, lowest, below, limit + 1) for way in ways]
    floor = max(reached for _, reached in scans)
    found = {entry.id: entry for entries, _ in scans for entry in entries if entry.id >= floor}
    entries = [found[number] for number in sorted(found, reverse=True)]
    if len(entries) > limit:
        return Page(entries[:limit], entries[limit - 1].id)
    return Page(entries, floor if floor > lowest else None)


def _scan(
    query: Query, fields: dict[str, str], lowest: int, below: int, limit: int
) -> tuple[list[Entry], int]:
    """The newest matches, and the lowest id that the scan was allowed to reach."""
    keys = [key_of(word) for word in sorted(words_in(query.q))]
    within = Entry.objects.filter(id__gte=lowest, id__lt=below).order_by("-id")
    words = Word.objects.filter(entry_id__gte=lowest, entry_id__lt=below).order_by("-entry_id")
    indexes: list[QuerySet[Any, int]] = [
        *(within.filter(**{name: value}).values_list("id", flat=True) for name, value in fields.items()),
        *(words.filter(key=key).values_list("entry_id", flat=True) for key in keys),
    ]
    matches, floor = within, lowest
    if indexes:
        # One filter alone needs no more candidates than results.
        size = STRETCH if len(indexes) > 1 else limit
        reaches = [next(iter(index[size - 1 : size]), lowest) for index in indexes]
        floor = min(reaches)
        matches = Entry.objects.filter(id__in=indexes[reaches.index(floor)][:size], id__gte=floor, **fields)
    for key in keys:
        matches = matches.filter(Exists(Word.objects.filter(key=key, entry_id=OuterRef("id"))))
    if query.after:
        matches = matches.filter(at__gte=query.after)
    if query.before:
        matches = matches.filter(at__lt=query.before)
    return list(matches.order_by("-id")[:limit]), floor
