"""Finding entries, at a cost that does not grow with the history.

Each filter has an index in order of id. Several filters are met by following the rarest one's index, for a
bounded stretch, and testing the others on what it gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet

from retention.audit.models import Entry, Word
from retention.audit.reading import read
from retention.audit.search_terms import Meaning, Term, terms_in

STRETCH = 2000  # candidates that one query tests
FURTHER = 50  # stretches to cover once someone has asked to go on
_EXPORT_CHUNK = 1000
_MOST_MEANINGS = 16  # a word with more, such as "the", is so common that no index would help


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
    next: int | None = None  # the id to go on from; a page may be short and still have one


def search(query: Query, *, below: int | None = None, limit: int = 50) -> Page:
    """Entries whose id is less than `below`, newest first."""
    if (span := _span(query)) is None:
        return Page([])
    lowest, highest = span
    cursor: int | None = highest + 1 if below is None else min(below, highest + 1)
    terms = _terms(query)
    entries: list[Entry] = []
    for _ in range(1 if below is None else FURTHER):
        if cursor is None or len(entries) == limit:
            break
        page = _stretch(query, terms, lowest, cursor, limit - len(entries))
        entries, cursor = entries + page.entries, page.next
    return Page(entries, cursor)


def follow(query: Query, *, after_id: int, limit: int) -> Page:
    """Entries whose id is greater, oldest first.

    Ids are given out and committed under one lock, so none can appear behind one that was already seen.
    """
    if (span := _span(query)) is None:
        return Page([])
    terms, reached, highest = _terms(query), max(after_id, span[0] - 1), span[1]
    entries: list[Entry] = []
    for _ in range(FURTHER):
        if reached >= highest:
            break
        lowest, reached = reached + 1, min(reached + STRETCH, highest)
        entries += read(
            _matching(query, terms, lowest, reached + 1).order_by("id")[: limit + 1 - len(entries)]
        )
        if len(entries) > limit:
            return Page(entries[:limit], entries[limit - 1].id)
    return Page(entries, reached if reached < highest else None)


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


def _terms(query: Query) -> list[Term]:
    columns = {
        "actor": ["actor"],
        "action": ["action"],
        "outcome": ["outcome"],
        "subject": ["subject", "thread"],
    }
    given = {name: value for name in columns if (value := getattr(query, name))}
    filters = [[Meaning((column, value)) for column in columns[name]] for name, value in given.items()]
    return filters + terms_in(query.q)


def _stretch(query: Query, terms: list[Term], lowest: int, below: int, limit: int) -> Page:
    # Where every candidate is a match, no more candidates than results are needed.
    all_match = len(terms) <= 1 and all(meaning.is_one_lookup for term in terms for meaning in term)
    size = limit + 1 if all_match and all(len(term) <= _MOST_MEANINGS for term in terms) else STRETCH
    # A term has an index for each meaning, since none gives "this or that" in order of id.
    routes = [
        [_index(meaning, lowest, below) for meaning in term] for term in terms if len(term) <= _MOST_MEANINGS
    ]
    reaches = [max(next(iter(index[size - 1 : size]), lowest) for index in route) for route in routes]
    floor = min(reaches, default=max(lowest, below - STRETCH) if terms else lowest)
    matches = _matching(query, terms, floor, below).order_by("-id")
    scans = (
        [matches.filter(id__in=index[:size]) for index in routes[reaches.index(floor)]]
        if routes
        else [matches]
    )
    found = {entry.id: entry for scan in scans for entry in read(scan[: limit + 1])}
    entries = [found[number] for number in sorted(found, reverse=True)]
    if len(entries) > limit:
        return Page(entries[:limit], entries[limit - 1].id)
    return Page(entries, floor if floor > lowest else None)


def _index(meaning: Meaning, lowest: int, below: int) -> QuerySet[Any, int]:
    """The ids of its candidates, newest first."""
    if meaning.column:
        entries = Entry.objects.filter(Q(meaning.column), id__gte=lowest, id__lt=below)
        return entries.order_by("-id").values_list("id", flat=True)
    return _words(meaning.keys[0], lowest, below).order_by("-entry_id").values_list("entry_id", flat=True)


def _words(key: int, lowest: int, below: int) -> QuerySet[Word]:
    return Word.objects.filter(key=key, entry_id__gte=lowest, entry_id__lt=below)


def _matching(query: Query, terms: list[Term], lowest: int, below: int) -> QuerySet[Entry]:
    def met(meaning: Meaning) -> Q:
        words = [Exists(_words(key, lowest, below).filter(entry_id=OuterRef("id"))) for key in meaning.keys]
        return Q(*filter(None, (meaning.column, meaning.test)), *words)

    matches = Entry.objects.filter(id__gte=lowest, id__lt=below)
    for term in terms:
        matches = matches.filter(Q(*map(met, term), _connector=Q.OR))
    if query.after:
        matches = matches.filter(at__gte=query.after)
    if query.before:
        matches = matches.filter(at__lt=query.before)
    return matches
