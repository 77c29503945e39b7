"""Loading entries so that one which was tampered with can still be shown, and known for what it is."""

from datetime import MAXYEAR, MINYEAR, datetime

from django.db import DataError
from django.db.models import QuerySet

from retention.audit.chain import HASHED, hash_of, storable_json, storable_text
from retention.audit.models import Entry

# What a value written by hand can raise while it is read or hashed: a 13th month, a blob, an infinity.
UNREADABLE = (AttributeError, DataError, OverflowError, TypeError, ValueError)

_OBJECTS = ("before", "after", "details")
_TEXTS = [name for name in (*HASHED, "hash") if name not in ("id", "at", *_OBJECTS)]


def read(entries: QuerySet[Entry]) -> list[Entry]:
    """A time that cannot be read becomes None, and any other such value becomes text."""
    try:
        found = list(entries)
    except UNREADABLE:
        found = list(entries.defer("at"))
        for entry in found:
            entry.__dict__["at"] = _time_of(entry.id)
    for entry in found:
        entry.fits = fits_its_hash(entry)
        if not entry.fits:
            _make_showable(entry)
    return found


def fits_its_hash(entry: Entry) -> bool:
    try:
        return hash_of(entry) == entry.hash
    except UNREADABLE:
        return False


def _time_of(number: int) -> datetime | None:
    try:
        return Entry.objects.values_list("at", flat=True).get(id=number)
    except UNREADABLE:
        return None


def _make_showable(entry: Entry) -> None:
    # The first and last years overflow in some time zones.
    if not (isinstance(entry.at, datetime) and MINYEAR < entry.at.year < MAXYEAR):
        entry.__dict__["at"] = None
    for name in _OBJECTS:
        setattr(entry, name, storable_json(getattr(entry, name)))
    for name in _TEXTS:
        setattr(entry, name, storable_text(getattr(entry, name)))
