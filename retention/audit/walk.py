"""Following the chain, a bounded number of entries at a time, to the first one that is out of place."""

from collections.abc import Callable, Iterator
from copy import copy
from datetime import datetime

from django.db import DataError
from django.db.models import Max, Min

from retention.audit.chain import hash_of
from retention.audit.findings import Finding, Kind
from retention.audit.models import GENESIS, ChainHead, Entry

_CHUNK = 500
# How many entries may have been cut out, with the rest renumbered, for that to be told from an edit.
_WIDEST_CUT = 1000
# What a value written by hand can raise while it is read or hashed: a 13th month, a blob, an infinity.
_UNREADABLE = (AttributeError, DataError, OverflowError, TypeError, ValueError)


def read_head() -> tuple[ChainHead, Finding | None]:
    """The head as it is now, and any entry that lies outside it. Needs no lock."""
    # Entries first: the head commits with its entry, so a head read later is never behind an honest one.
    first = Entry.objects.aggregate(id=Min("id"))["id"]
    last = Entry.objects.aggregate(id=Max("id"))["id"]
    head = ChainHead.objects.filter(pk=1).first() or ChainHead(pk=1)
    if first is not None and first < 1:
        return head, Finding(Kind.INSERTED, first)
    if last is not None and last > head.length:
        return head, Finding(Kind.INSERTED, head.length + 1)
    return head, None


def first_break(
    head: ChainHead,
    *,
    start: int = 0,
    start_hash: str = GENESIS,
    progress: Callable[[int], None] = lambda position: None,
) -> Finding | None:
    """Check the entries after `start`, up to the head."""
    position, link = start, start_hash
    latest: datetime | None = None
    for number, entry in _entries(start, head.length):
        position += 1
        if number != position:
            return _moved(position, link) or Finding(Kind.REMOVED, position)
        if entry is None:
            return Finding(Kind.EDITED, position)
        if not fits_its_hash(entry):
            return _moved(position, link) or _changed(entry, link)
        if entry.previous_hash != link:
            # This one is whole, so the one before it was edited and given a new hash.
            return _moved(position, link) or Finding(Kind.EDITED, max(position - 1, 1))
        # Not hashed, but a wrong value would hide the entry from a search by time.
        if start == 0 and entry.backdated != (latest is not None and entry.at < latest):
            return Finding(Kind.EDITED, position)
        link, latest = entry.hash, max(entry.at, latest or entry.at)
        if position % _CHUNK == 0:
            progress(position)
    if position < head.length:
        return _moved(position + 1, link) or Finding(Kind.TRUNCATED, position + 1, head.length)
    return None if link == head.hash else Finding(Kind.EDITED, max(position, 1))


def _entries(after: int, last: int) -> Iterator[tuple[int, Entry | None]]:
    """Each id with its entry, or with None if the entry cannot be read."""
    while after < last:
        remaining = Entry.objects.filter(id__gt=after, id__lte=last).order_by("id")
        chunk: list[tuple[int, Entry | None]]
        try:
            chunk = [(entry.id, entry) for entry in remaining[:_CHUNK]]
        except _UNREADABLE:
            chunk = [(pk, _read(id=pk)) for pk in list(remaining.values_list("id", flat=True)[:_CHUNK])]
        if not chunk:
            return
        yield from chunk
        after = chunk[-1][0]


def _read(**lookup: object) -> Entry | None:
    try:
        return Entry.objects.filter(**lookup).first()
    except _UNREADABLE:
        return None


def fits_its_hash(entry: Entry) -> bool:
    try:
        return hash_of(entry) == entry.hash
    except _UNREADABLE:
        return False


def _was_numbered(entry: Entry, number: int) -> bool:
    renumbered = copy(entry)
    renumbered.id = number
    return fits_its_hash(renumbered)


def _moved(position: int, link: str) -> Finding | None:
    """The entry that belongs at this position, if it stands intact at another."""
    rightful = _read(previous_hash=link)
    if rightful and rightful.id != position and _was_numbered(rightful, position):
        return Finding(Kind.REORDERED, position, rightful.id)
    return None


def _changed(entry: Entry, link: str) -> Finding:
    later = range(entry.id + 1, entry.id + 1 + _WIDEST_CUT)
    if entry.previous_hash != link and any(_was_numbered(entry, number) for number in later):
        return Finding(Kind.REMOVED, entry.id)
    return Finding(Kind.EDITED, entry.id)
