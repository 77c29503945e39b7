"""Reads of rows by their keys."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from retention.store.filters import fold
from retention.store.rows import Excerpt, JobDetail, Place, Row, Survey, WholeRow
from retention.store.sql.layout import Layout, of_t, spellings
from retention.store.sql.link import MOMENT, Link, Parameters
from retention.store.stamps import Stamp
from retention.store.tables import JOB_COLUMNS, Column, Kind, Table

JOB_TABLES = {Place.HOT: "JobsHot", Place.ARCHIVE: Table.ARCHIVE.spec.name, Place.DLQ: Table.DLQ.spec.name}
SENSITIVE = ("Payload", "Tags", "ErrorDetails")

# A look misses a job only if the job moves during it. To miss them all it must move during each.
LOOKS_WITHOUT_SNAPSHOT = 3

T = TypeVar("T")

_ID = JOB_COLUMNS[0]
_NUMBER = Column("Number", Kind.INT)
_ROW_WIDTH = len(Row._fields)


def holding(link: Link) -> dict[Place, str]:
    """For each job table, the condition that it holds the Id of k. Of JobsHot we may read little else."""
    return {
        place: f'EXISTS (SELECT j."Id" FROM {link.table(name)} AS j{link.seek_hint} WHERE j."Id" = k."Id")'
        for place, name in JOB_TABLES.items()
    }


def _search(link: Link, wanted: Sequence[T], look: Callable[[Sequence[T]], dict[T, str]]) -> dict[T, str]:
    """What `look` finds, asking again for the rest where a job can move while the statement runs."""
    found: dict[T, str] = {}
    for _look in range(1 if link.reads_versions else LOOKS_WITHOUT_SNAPSHOT):
        if rest := [one for one in wanted if one not in found]:
            found |= look(rest)
    return found


def _first_true(link: Link, parameters: Parameters, given: str, cases: dict[Any, str]) -> list[Any]:
    """The number of each row of k for which a case holds, with the name of the first that does."""
    tests = " ".join(f"WHEN {condition} THEN '{name}'" for name, condition in cases.items())
    return [
        row for row in link.run(f'SELECT k."Number", CASE {tests} END FROM {given}', parameters) if row[1]
    ]


def locate(link: Link, keys: Sequence[str]) -> dict[str, Place]:
    def look(wanted: Sequence[str]) -> dict[str, str]:
        tries = [
            (number, one)
            for number, key in enumerate(wanted)
            for one in ([key] if link.folds_names else spellings(key))
        ]
        parameters = Parameters(link)
        given = link.records(parameters, [_NUMBER, _ID], list(zip(*tries, strict=True)))
        return {wanted[n]: place for n, place in _first_true(link, parameters, given, holding(link))}

    return {key: Place(place) for key, place in _search(link, link.holdable(_ID, keys), look).items()}


class KeyReads:
    link: Link

    def lookup(self, table: Table, keys: Sequence[str]) -> dict[str, Row]:
        found = self._fetch(Layout(self.link, table), keys)
        return dict(zip(found, map(Row._make, found.values()), strict=True))

    def read_whole(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> list[WholeRow]:
        layout, link = Layout(self.link, table), self.link
        names = list(layout.columns)
        raw = [name for name in SENSITIVE if name in layout.columns]
        columns = [link.raw_text(of_t(n)) if n in raw else self._value(layout.columns[n]) for n in names]
        rows = []
        for found in self._fetch(layout, keys, columns, times=times).values():
            values = dict(zip(names, found[_ROW_WIDTH:], strict=True))
            try:
                for name in raw:
                    if isinstance(values[name], bytes):
                        values[name] = link.decode(values[name], "strict")
            except UnicodeDecodeError:
                continue
            rows.append(WholeRow(Row._make(found[:_ROW_WIDTH]), values))
        return rows

    def job(self, table: Table, key: str, *, max_characters: int) -> JobDetail | None:
        layout, link = Layout(self.link, table), self.link
        plain = [column for column in layout.spec.columns if column.name not in SENSITIVE]
        sensitive = [name for name in SENSITIVE if name in layout.columns]
        columns = [self._value(column) for column in plain]
        for name in sensitive:
            columns += [link.raw_text(link.prefix(of_t(name), max_characters)), link.characters(of_t(name))]
        for found in self._fetch(layout, [key], columns, committed=False).values():
            rest = iter(found[_ROW_WIDTH:])
            fields = {column.name: next(rest) for column in plain}
            excerpts = {name: self._excerpt(next(rest), next(rest)) for name in sensitive}
            return JobDetail(Row._make(found[:_ROW_WIDTH]), fields, excerpts)
        return None

    def locate(self, keys: Sequence[str]) -> dict[str, Place]:
        return locate(self.link, keys)

    def survey(self, table: Table, rows: Sequence[Row]) -> Survey:
        layout, link = Layout(self.link, table), self.link
        here = f"EXISTS (SELECT 1 FROM {layout.name} AS t{link.seek_hint} WHERE"
        cases: dict[Any, str] = {"unchanged": f"{here} {layout.same_version})"}
        cases |= holding(link) if layout.is_job_table else {"changed": f"{here} {layout.same_key})"}

        def look(wanted: Sequence[Row]) -> dict[Row, str]:
            parameters = Parameters(link)
            given = layout.listed_versions(parameters, wanted, (_NUMBER, list(range(len(wanted)))))
            return {wanted[n]: fate for n, fate in _first_true(link, parameters, given, cases)}

        found = _search(link, rows, look)
        return Survey(
            unchanged={row.key for row, fate in found.items() if fate == "unchanged"},
            gone={row.key for row in rows if row not in found},
        )

    def _fetch(
        self,
        layout: Layout,
        keys: Sequence[str],
        more: Sequence[str] = (),
        *,
        committed: bool = True,
        times: Sequence[Stamp] = (),
    ) -> dict[str, Any]:
        """A Row's fields and then `more`, by the key as stored."""
        link = self.link
        columns = layout.row(layout.digest, layout.size, *more)

        def fetch(wanted: Sequence[str], at: Sequence[Stamp] = ()) -> dict[str, Any]:
            if not wanted:
                return {}
            parameters = Parameters(link)
            if at:
                given, same = layout.listed(parameters, wanted, (MOMENT, at)), layout.same_place_by_age
            else:
                given, same = layout.listed(parameters, wanted), layout.same_key
            sql = f"SELECT {columns} FROM {link.by_key(layout.spec.name, given)} ON {same}"
            return {row[0]: row for row in link.read(sql, parameters, committed=committed)}

        if not layout.is_job_table:
            return fetch(keys)
        if times and layout.is_found_by_age:
            return fetch(keys, times)
        keys = link.holdable(_ID, keys)
        found = fetch(keys)
        if len(found) < len(keys) and not link.folds_names:
            seen = set(map(fold, found))
            found |= fetch([one for key in keys if fold(key) not in seen for one in spellings(key) - {key}])
        return found

    def _value(self, column: Column) -> str:
        if column.kind is Kind.TIME:
            return self.link.stamp(of_t(column.name))
        return self.link.text(of_t(column.name)) if column.kind is Kind.VARCHAR else of_t(column.name)

    def _excerpt(self, start: str | bytes | None, length: int | None) -> Excerpt | None:
        if length is None:
            return None
        return Excerpt(
            self.link.decode(start, "replace") if isinstance(start, bytes) else start or "", length
        )
