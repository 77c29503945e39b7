"""One pass over the DLQ, the archive and every batch file, in short steps. It deletes nothing.

The job store comes first. A row that a run takes from it meanwhile is in a file by the time those are listed.
Whatever cannot be looked into is recorded as a `Gap`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from retention.clocks.services import safe_now
from retention.core.bulk import insert_many
from retention.erasures import walking
from retention.erasures.matching import Matcher
from retention.erasures.models import EXPORTS, PLACES, TABLES, Erasure, Gap, GapKind, Match, Spot, Standing
from retention.exports import codec, damage, names, replacements
from retention.exports.models import ExportFile, Leftover
from retention.exports.reading import read_lines, read_unknown_file
from retention.holds.coverage import Coverage
from retention.runs import erased
from retention.runs.engine.pacer import paced_reads
from retention.runs.models import ErasureRow
from retention.storage.errors import ExportError, StorageUnavailable
from retention.store.filters import FOLDED_KEY_LENGTH, Selection, fold
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge
from retention.store.rows import Position, Row
from retention.store.tables import Table
from retention.worker.pulse import HasTime

# A payload's property names may be data, and so without end.
_MOST_SPOTS, _MOST_SPOTS_OF_A_ROW, _LONGEST_PROPERTY = 200, 20, 200
_FILES_AT_ONCE = 25  # to record what one file had takes as long as to read it
_BYTES_AT_ONCE = 32 * 1024  # Python searches a text of this length fastest
_LONGEST_NAME = 400
_CLOCKS_DIFFER_BY = timedelta(minutes=5)
_MATCH_COLUMNS = ("erasure_id", "scan", "standing", "table", "file", *Row._fields[:6], "version", "spots")
_FROZEN_COLUMNS = ("request_id", "table", "key", "folded_key", "at", "version", "fate")


class _Hit(NamedTuple):
    table: Table
    file: str  # empty for a row in the job store
    row: Row
    version: str
    spots: set[Spot]


@dataclass
class _Found:
    """Since the scan's position was last recorded."""

    hits: list[_Hit] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    rows: int = 0
    files: int = 0


def begin_values(number: int) -> dict[str, Any]:
    """The fields of an erasure whose scan of this number is about to begin."""
    return {"scan": number, "place": PLACES[0], "position": [], "rows_read": {}, "files_read": 0}


class Scan:
    def __init__(self, store: JobStore, erasure: Erasure) -> None:
        self.store, self.erasure, self.secret = store, erasure, erasure.secret()
        self.matcher, self.excepted = Matcher(self.secret.wanted), set(map(fold, erasure.except_ids))

    def go_on(self, has_time: HasTime) -> bool:
        """True once it has been through."""
        erasure = self.erasure
        for _step in paced_reads(self.store, has_time) if erasure.place in TABLES else ():
            self._read_page(Table(erasure.place))
            if erasure.place == EXPORTS:
                break
        if erasure.place == EXPORTS:
            self._read_storage(has_time)
        return not erasure.place

    def _read_page(self, table: Table) -> None:
        columns = table.text_columns
        judge = partial(self._judge, table, columns, "")
        after = Position(*self.erasure.position) if self.erasure.position else None
        page = Judge(self.store, columns, judge, committed=True).page(Selection(table), after=after)
        # Again with their versions, which would slow the reading of every other row.
        again = Judge(self.store, columns, judge, versions=True, committed=True)
        hits = again.rows(table, [hit.row for hit in page.verdicts if hit]).values()
        unread = sorted(key for key in page.unread if fold(key) not in self.excepted)
        gaps = [Gap(kind=GapKind.ROW, table=table, name=key) for key in unread]
        found = _Found(list(filter(None, hits)), gaps, len(page.rows))
        if page.is_last:
            self._record(found, place=PLACES[PLACES.index(table.value) + 1], position=[])
        else:
            self._record(found, position=list(page.position or ()))

    def _read_storage(self, has_time: HasTime) -> None:
        place, found = walking.Place(*self.erasure.position), _Found()
        for step in walking.steps_from(place):
            if not has_time():
                self._record(found, position=list(place))
                return
            if step.file:
                self._read_file(step.file, found)
            found.gaps += map(self._gap_of, step.unsearched)
            place = step.place
            if found.files >= _FILES_AT_ONCE or len(found.hits) >= PAGE:
                self._record(found, position=list(place))
                found = _Found()
        found.gaps += [*map(self._gap_of, walking.beside_the_runs()), *_hidden_versions()]
        self._record(found, place="", position=[])

    def _read_file(self, name: str, found: _Found) -> None:
        table, written_at = names.batch_facts(name) or (None, None)
        if table is None or written_at is None:
            found.gaps.append(self._gap_of(walking.Unsearched(name, walking.NOT_OURS)))
        elif table not in TABLES:  # metrics have no text
            return
        elif names.is_partial(name):
            # One that is being written now has rows that this scan has seen in the job store.
            if not self.erasure.scan_began_at <= written_at <= timezone.now() + _CLOCKS_DIFFER_BY:
                found.gaps.append(Gap(kind=GapKind.PARTIAL, table=table, name=name))
        else:
            try:
                self._search_file(name, table, found)
            except StorageUnavailable:
                raise
            except ExportError as error:
                if walking.should_be_there(name):
                    problem = error.naming(name)
                    found.gaps.append(Gap(kind=GapKind.FILE, table=table, name=name, problem=problem))

    def _search_file(self, name: str, table: Table, found: _Found) -> None:
        known, columns = ExportFile.objects.filter(name=name).first(), table.text_columns
        try:
            # Without a checksum, only reading every line shows that they are all rows.
            lines = self._likely_lines(read_lines(known)) if known else read_unknown_file(name)
            if known and known.name != name:  # it was replaced just now, and the new one comes later
                return
            texts_of = itemgetter(*columns)
            hits = [
                self._judge(table, columns, name, erased.row_of(table, line), *texts_of(line))
                for line in lines
            ]
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
            raise ExportError(walking.NOT_OURS % {"name": name}) from None
        if known:
            damage.note_intact(known)
        found.hits += filter(None, hits)
        found.rows += known.row_count if known else len(lines)
        found.files += 1

    def _likely_lines(self, content: bytes) -> list[dict[str, Any]]:
        """To the matcher a file's JSON is one more level of escapes, so most of it need not be decoded."""
        likely, start = [], 0
        while start < len(content):
            end = content.find(b"\n", start + _BYTES_AT_ONCE) + 1 or len(content)
            if self.matcher.may_be_in((block := content[start:end]).decode()):
                likely += codec.decode_rows(block)
            start = end
        return likely

    def _judge(
        self, table: Table, columns: list[str], file: str, row: Row, *texts: str | None
    ) -> _Hit | None:
        if not self.matcher.may_be_in("\n".join(filter(None, texts))):
            return None
        spots = {
            Spot(value, column, property[:_LONGEST_PROPERTY])
            for column, text in zip(columns, texts, strict=True)
            for value, property in self.matcher.find(text or "")
        }
        return _Hit(table, file, row, erased.version_of(table, row, texts), spots) if spots else None

    def _gap_of(self, unsearched: walking.Unsearched) -> Gap:
        """Someone else chose this name, perhaps after the very person, and a certificate will quote it."""
        parts = unsearched.name.encode(errors="backslashreplace").decode().split("/")
        name = "/".join("…" if self.matcher.occurs_in(part) else part for part in parts)[:_LONGEST_NAME]
        return Gap(kind=GapKind.FILE, name=name, problem=unsearched.why % {"name": name})

    def _record(self, found: _Found, **values: Any) -> None:
        """With the new position, in one transaction, so that a scan which goes on counts nothing twice."""
        erasure, hits, spots_before = self.erasure, found.hits, len(self.secret.spots)
        judged = list(zip(hits, self._standings(hits), strict=True))
        matches = [
            (
                erasure.pk,
                erasure.scan,
                standing.value,
                table.value,
                file,
                *row[:6],
                version,
                self._numbered(own),
            )
            for (table, file, row, version, own), standing in judged
        ]
        frozen = [
            (erasure.pk, table.value, row.key, fold(row.key)[:FOLDED_KEY_LENGTH], row.at, version, "")
            for (table, _file, row, version, _own), standing in judged
            if standing == Standing.ERASABLE and not erasure.scan
        ]
        read = {erasure.place: erasure.rows_read.get(erasure.place, 0) + found.rows}
        values |= {"rows_read": erasure.rows_read | read, "files_read": erasure.files_read + found.files}
        if len(self.secret.spots) > spots_before:
            values["sealed"] = self.secret.sealed()
        if not erasure.scan:
            values["rows_by_value"] = [
                rows + sum(any(spot.value == value for spot in hit.spots) for hit in hits)
                for value, rows in enumerate(erasure.rows_by_value)
            ]
        with transaction.atomic():
            erasure.write(**values)
            for gap in found.gaps:
                gap.erasure, gap.scan = erasure, erasure.scan
                gap.save()
            if matches:
                insert_many(Match, _MATCH_COLUMNS, matches)
            if frozen:
                insert_many(ErasureRow, _FROZEN_COLUMNS, frozen)

    def _standings(self, hits: Sequence[_Hit]) -> Iterator[Standing]:
        if not hits:
            return
        erasure, now = self.erasure, safe_now(self.store)
        coverage = {table: Coverage.against_erasure(table, now) for table in {hit.table for hit in hits}}
        keys = (hit.row.key for hit in hits)
        approved = erased.versions_among(erasure.request.erasure_rows.all(), keys) if erasure.scan else None
        # File by file, since a hold may cover one copy of a job and not an older one.
        for (table, file), group in groupby(hits, attrgetter("table", "file")):
            own = list(group)
            held = coverage[table].held_keys([hit.row for hit in own])
            # Such a file goes whatever holds come, and until it has gone the case must not succeed.
            is_given_up = bool(file) and replacements.is_given_up(file)
            for hit in own:
                if fold(hit.row.key) in self.excepted:
                    yield Standing.EXCEPTED
                elif is_given_up:
                    yield Standing.ERASABLE
                elif hit.row.key in held:
                    yield Standing.HELD
                else:
                    yield Standing.ERASABLE if approved is None or hit.version in approved else Standing.NEW

    def _numbered(self, spots: set[Spot]) -> str:
        known, numbers = self.secret.spots, set()
        for spot in sorted(spots)[:_MOST_SPOTS_OF_A_ROW]:
            if spot not in known and len(known) >= _MOST_SPOTS:
                spot = spot._replace(property="")
            if spot not in known:
                known.append(spot)
            numbers.add(known.index(spot))
        return " ".join(map(str, sorted(numbers)))


def _hidden_versions() -> Iterator[Gap]:
    for leftover in Leftover.objects.filter(only_versions=True).order_by("name"):
        if (facts := names.batch_facts(leftover.name)) and facts[0] in TABLES:
            yield Gap(kind=GapKind.VERSIONS, table=facts[0], name=leftover.name, problem=leftover.cause)
