"""Reads of rows by their keys."""

from collections.abc import Sequence
from typing import Any

from retention.store.filters import fold
from retention.store.rows import Excerpt, JobDetail, Place, Range, Row, Survey, WholeRow
from retention.store.sql.layout import Layout, of_t, spellings
from retention.store.sql.link import MOMENT, Link, Parameters
from retention.store.stamps import Stamp
from retention.store.tables import JOB_COLUMNS, Column, Kind, Table

JOB_TABLES = {Place.HOT: "JobsHot", Place.ARCHIVE: Table.ARCHIVE.spec.name, Place.DLQ: Table.DLQ.spec.name}
SENSITIVE = ("Payload", "Tags", "ErrorDetails")

_ID = JOB_COLUMNS[0]
_ROW_WIDTH = len(Row._fields)


def holding(link: Link, hint: str = "") -> dict[Place, str]:
    """For each job table, the condition that it holds the Id of k. Of JobsHot we may read little else."""
    return {
        place: f'EXISTS (SELECT j."Id" FROM {link.table(name)} AS j{hint} WHERE j."Id" = k."Id")'
        for place, name in JOB_TABLES.items()
    }


def locate(link: Link, keys: Sequence[str]) -> dict[str, Place]:
    keys = link.holdable(_ID, keys)
    tries = [
        (number, one)
        for number, key in enumerate(keys)
        for one in ([key] if link.folds_names else spellings(key))
    ]
    if not tries:
        return {}
    parameters = Parameters(link)
    given = link.records(parameters, [Column("Number", Kind.INT), _ID], list(zip(*tries, strict=True)))
    cases = " ".join(
        f"WHEN {held} THEN '{place}'" for place, held in holding(link, link.snapshot_hint).items()
    )
    found = link.run(f'SELECT k."Number", CASE {cases} END FROM {given}', parameters)
    return {keys[number]: Place(place) for number, place in found if place}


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
        for found in self._fetch(layout, keys, columns, committed=True, times=times).values():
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
        for found in self._fetch(layout, [key], columns).values():
            rest = iter(found[_ROW_WIDTH:])
            fields = {column.name: next(rest) for column in plain}
            excerpts = {name: self._excerpt(next(rest), next(rest)) for name in sensitive}
            return JobDetail(Row._make(found[:_ROW_WIDTH]), fields, excerpts)
        return None

    def locate(self, keys: Sequence[str]) -> dict[str, Place]:
        return locate(self.link, keys)

    def survey(self, table: Table, rows: Sequence[Row]) -> Survey:
        if not rows:
            return Survey(0, 0)
        layout, parameters, hint = Layout(self.link, table), Parameters(self.link), self.link.snapshot_hint
        given = layout.listed_versions(parameters, rows)
        here = f"EXISTS (SELECT 1 FROM {layout.name} AS t{hint} WHERE"
        places = holding(self.link, hint).values() if layout.is_job_table else [f"{here} {layout.same_key})"]
        nowhere = " AND ".join(f"NOT {place}" for place in places)
        sql = (
            f"SELECT (SELECT COUNT(*) FROM {given} WHERE {here} {layout.same_version})),"
            f" (SELECT COUNT(*) FROM {given} WHERE {nowhere})"
        )
        return Survey(*self.link.run(sql, parameters)[0])

    def ends_gone(self, table: Table, span: Range) -> bool:
        layout, parameters = Layout(self.link, table), Parameters(self.link)
        times, keys = zip(span.first, span.last, strict=True)
        given = layout.listed(parameters, keys, (MOMENT, times))
        sql = (
            f"SELECT COUNT(*) FROM {given} WHERE EXISTS (SELECT 1 FROM {layout.name} AS t"
            f'{self.link.snapshot_hint} WHERE {layout.same_key} AND {layout.age} = k."At")'
        )
        return self.link.run(sql, parameters)[0][0] == 0

    def _fetch(
        self,
        layout: Layout,
        keys: Sequence[str],
        more: Sequence[str] = (),
        *,
        committed: bool = False,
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
            return {row[0]: row for row in (link.run if committed else link.read)(sql, parameters)}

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
