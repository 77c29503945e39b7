"""Checking the whole chain, and every checkpoint and the search index against it, in flat memory."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from django.db import connection
from django.db.models import Max, Min

from retention.audit.breaks import excused_checkpoints
from retention.audit.chain import storable_text
from retention.audit.checkpoint_files import BadCheckpoint, Checkpoint, parse, places
from retention.audit.findings import Finding, Kind
from retention.audit.models import GENESIS, ChainHead, Entry, Word
from retention.audit.reading import UNREADABLE, fits_its_hash
from retention.audit.recording import serialized
from retention.audit.words import missing_words
from retention.core.errors import ExpectedFailure

_TABLES = ("audit_entry", "audit_word")
_ENABLED = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE tgenabled = 'A' AND pg_table_is_visible(tgrelid)",
    "microsoft": "SELECT name FROM sys.triggers WHERE is_disabled = 0",
}

_CHUNK = 500
# How many entries may have been cut out, with the rest renumbered, for that to be told from an edit.
_WIDEST_CUT = 1000

_BAD_FILES_NAMED = 10

# A name to show, and how to read the file.
Source = tuple[str, Callable[[], Checkpoint]]


def guards_in_place() -> bool:
    duties = ("no_update", "no_delete", "no_replace") if connection.vendor == "sqlite" else ("append_only",)
    with connection.cursor() as cursor:
        cursor.execute(_ENABLED[connection.vendor])
        enabled = {name for (name,) in cursor.fetchall()}
    return enabled >= {f"{table}_{duty}" for table in _TABLES for duty in duties}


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
    sound: Callable[[Entry], None] = lambda entry: None,
) -> Finding | None:
    """Check the entries after `start`, up to the head. `sound` is given each one that passes."""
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
        sound(entry)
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
        except UNREADABLE:
            chunk = [(pk, _read(id=pk)) for pk in list(remaining.values_list("id", flat=True)[:_CHUNK])]
        if not chunk:
            return
        yield from chunk
        after = chunk[-1][0]


def _read(**lookup: object) -> Entry | None:
    try:
        return Entry.objects.filter(**lookup).first()
    except UNREADABLE:
        return None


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


class _IndexCheck:
    """Looks up the words of the entries that it is given, some at a time."""

    def __init__(self, *, mend: bool) -> None:
        self._mend = mend
        self._waiting: list[Entry] = []
        self.first_hidden: int | None = None

    def add(self, entry: Entry) -> None:
        if self.first_hidden is None:
            self._waiting.append(entry)
            if len(self._waiting) == _CHUNK:
                self.flush()

    def flush(self) -> None:
        missing, self._waiting = missing_words(self._waiting), []
        if missing and self._mend:
            with serialized():
                Word.objects.bulk_create(missing, batch_size=500)
        elif missing:
            self.first_hidden = min(word.entry_id for word in missing)


@dataclass
class Report:
    entries: int = 0
    checkpoints: int = 0  # copies in two places count once
    signed_length: int = 0  # the entries up to here match a checkpoint
    findings: list[Finding] = field(default_factory=list)


def check_history(
    *,
    given: tuple[str, bytes] | None = None,
    mend_index: bool = False,
    progress: Callable[[int], None] = lambda position: None,
) -> Report:
    """`given` is the name and content of one more checkpoint, such as the copy that an auditor kept."""
    report = Report()
    # Files before the head: one written meanwhile must not make the history look truncated.
    sources = _stored(report)
    head, stray = read_head()
    report.entries = head.length
    index = _IndexCheck(mend=mend_index)
    if broken := first_break(head, progress=progress, sound=index.add) or stray:
        report.findings.append(broken)
    index.flush()
    _compare(sources, head, report, partial(progress, head.length))
    if given:
        _compare([(given[0], partial(parse, given[1]))], head, report, partial(progress, head.length))
    # An entry that was rewritten has other words than those indexed, which is no news about the index.
    if index.first_hidden and not any(finding.covers(index.first_hidden) for finding in report.findings):
        report.findings.append(Finding(Kind.HIDDEN, index.first_hidden))
    if not guards_in_place():
        report.findings.append(Finding(Kind.UNGUARDED))
    report.findings = _in_order(report.findings)
    return report


def _stored(report: Report) -> list[Source]:
    sources: list[Source] = []
    excused = excused_checkpoints()
    for place in places():
        try:
            names = [name for name in place.names() if name not in excused]
            sources += [(place.describe(name), partial(place.read, name)) for name in names]
        except ExpectedFailure as error:
            report.findings.append(Finding(Kind.UNREACHABLE, cause=str(error)))
    return sorted(sources, key=lambda source: source[0])


def _compare(sources: list[Source], head: ChainHead, report: Report, beat: Callable[[], None]) -> None:
    agreed, counted = 0, ""
    contradiction: Finding | None = None
    for file, checkpoint in _genuine(sources, report, beat):
        if checkpoint.name == counted:
            continue
        counted = checkpoint.name
        report.checkpoints += 1
        finding = checkpoint.contradiction(head, file, agreed=agreed)
        if finding and (contradiction is None or finding.kind == contradiction.kind == Kind.TRUNCATED):
            # The longest checkpoint knows best how much is missing.
            contradiction = finding
        elif contradiction is None:
            agreed = checkpoint.length
    report.signed_length = max(report.signed_length, agreed)
    if contradiction:
        report.findings.append(contradiction)


def _genuine(
    sources: list[Source], report: Report, beat: Callable[[], None]
) -> Iterator[tuple[str, Checkpoint]]:
    bad = 0
    for file, read in sources:
        beat()
        try:
            yield file, read()
        except BadCheckpoint as error:
            bad += 1
            if bad <= _BAD_FILES_NAMED:
                cause = storable_text(error)
                report.findings.append(Finding(Kind.BAD_CHECKPOINT, file=file, cause=cause))
        except ExpectedFailure as error:
            report.findings.append(Finding(Kind.UNREACHABLE, cause=str(error)))
            return


def _in_order(findings: list[Finding]) -> list[Finding]:
    """The earliest entry first, and each entry named once: the walk knows more than a checkpoint does."""
    by_entry: dict[int, Finding] = {}
    for finding in findings:
        if finding.entry is not None:
            by_entry.setdefault(finding.entry, finding)
    rest = dict.fromkeys(finding for finding in findings if finding.entry is None)
    return [*(by_entry[number] for number in sorted(by_entry)), *rest]
