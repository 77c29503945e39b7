"""Every read of the queue's rows: by a Selection, and by their keys."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, TypeVar

from retention.store.filters import Selection, fold
from retention.store.interface import Dimension
from retention.store.rows import (
    Excerpt,
    Group,
    JobDetail,
    Place,
    Position,
    Range,
    RangeSurvey,
    Row,
    Stamp,
    Survey,
    WholeRow,
)
from retention.store.sql.catalog import Catalog
from retention.store.sql.clauses import MAX_INLINE_NAMES, NEVER, Clauses, of_t, spellings, where
from retention.store.sql.session import MOMENT, Parameters, Session
from retention.store.tables import JOB_COLUMNS, Column, Kind, Table

# Listing a table's queues costs one seek each. Past this many it is no longer a short cut.
MAX_QUEUES_LISTED = 200

JOB_TABLES = {Place.HOT: "JobsHot", Place.ARCHIVE: Table.ARCHIVE.spec.name, Place.DLQ: Table.DLQ.spec.name}
SENSITIVE = ("Payload", "Tags", "ErrorDetails")

# A look misses a job only if the job moves during it. To miss them all it must move during each.
LOOKS_WITHOUT_SNAPSHOT = 3

T = TypeVar("T")

_ID = JOB_COLUMNS[0]
_NUMBER = Column("Number", Kind.INT)
_ROW_WIDTH = len(Row._fields)


class SelectionReads:
    link: Session
    catalog: Catalog

    def count(self, selection: Selection) -> int:
        layout, parameters, condition = self._select(selection)
        return self.link.read(f"SELECT COUNT(*) FROM {layout.name} AS t WHERE {condition}", parameters)[0][0]

    def summarize(self, selection: Selection, by: Sequence[Dimension], limit: int = 1000) -> list[Group]:
        link = self.link
        layout, parameters, condition = self._select(selection)
        sources = {"queue": "Queue", "type": layout.spec.type, "reason": layout.spec.reason}
        exact, folded, shown = [], [], []
        for dimension, name in sources.items():
            if dimension not in by or name is None:
                shown.append("''" if dimension in by and dimension == "type" else "NULL")
                continue
            column, is_name = of_t(name), dimension != "reason"
            exact.append(column)
            folded.append(link.fold(column) if is_name else column)
            shown.append(link.text(f"MIN({column})") if is_name else column)
        # Grouping by the exact spelling first leaves only a few names to fold.
        totals = ["COUNT(*) AS n", f"MIN({layout.age}) AS oldest", f"MAX({layout.age}) AS newest"]
        inner = f"SELECT {', '.join(exact + totals)} FROM {layout.name} AS t WHERE {condition}"
        shown += ["CAST(SUM(t.n) AS bigint)", link.stamp("MIN(t.oldest)"), link.stamp("MAX(t.newest)")]
        if exact:
            groups = ", ".join(folded)
            source = (
                f"({inner} GROUP BY {', '.join(exact)}) AS t GROUP BY {groups}"
                f" ORDER BY SUM(t.n) DESC, {groups} {link.limit(limit)}"
            )
        else:
            source = f"({inner}) AS t"
        found = starmap(Group, link.read(f"SELECT {', '.join(shown)} FROM {source}", parameters))
        return [group for group in found if group.rows]

    def histogram(self, selection: Selection, edges: Sequence[Stamp]) -> list[int]:
        if not edges:
            return [self.count(selection)]
        layout, parameters, condition = self._select(selection)
        cases = " ".join(
            f"WHEN {layout.age} < {parameters.bind(edge, MOMENT)} THEN {n}" for n, edge in enumerate(edges)
        )
        bars = f"SELECT CASE {cases} ELSE {len(edges)} END AS bar FROM {layout.name} AS t WHERE {condition}"
        found = dict(self.link.read(f"SELECT b.bar, COUNT(*) FROM ({bars}) AS b GROUP BY b.bar", parameters))
        return [found.get(bar, 0) for bar in range(len(edges) + 1)]

    def scan(
        self,
        selection: Selection,
        *,
        after: Position | None = None,
        limit: int,
        newest_first: bool = False,
        versions: bool = False,
        committed: bool = False,
    ) -> list[Row]:
        if limit < 1:
            return []
        layout, parameters, condition = self._select(selection)
        spec = layout.spec
        columns = [
            of_t(name)
            for name in dict.fromkeys([*spec.key, spec.age, "Queue", spec.type, spec.reason])
            if name
        ]
        if versions:
            columns.append(f"{layout.digest} AS digest")
        page = self._page(layout, parameters, condition, columns, after, limit, newest_first)
        row = layout.row("t.digest") if versions else layout.row()
        sql = f"SELECT {row} FROM ({page}) AS t ORDER BY {layout.order(newest_first)}"
        return list(starmap(Row, self.link.read(sql, parameters, committed=committed)))

    def next_range(self, selection: Selection, *, after: Position | None, limit: int) -> Range | None:
        if limit < 1:
            return None
        layout, parameters, condition = self._select(selection)
        columns = [layout.age, *(of_t(column.name) for column in layout.ties)]
        page = self._page(layout, parameters, condition, columns, after, limit, newest_first=False)
        over = f"OVER (ORDER BY {layout.order()})"
        numbered = (
            f"SELECT {', '.join(columns)}, ROW_NUMBER() {over} AS n, LEAD({layout.age}) {over} AS next_at"
            f" FROM ({page}) AS t"
        )
        ends = self.link.read(
            f"SELECT {self.link.stamp(layout.age)}, {layout.key}, t.n FROM ({numbered}) AS t"
            " WHERE t.n = 1 OR t.next_at IS NULL ORDER BY t.n",
            parameters,
            committed=True,
        )
        return Range(Position(*ends[0][:2]), Position(*ends[-1][:2]), ends[-1][2]) if ends else None

    def selected_keys(self, selection: Selection, keys: Sequence[str]) -> set[str]:
        if not keys:
            return set()
        link = self.link
        layout, parameters = Clauses(link, selection.table), Parameters(link)
        condition = link.residual(where(layout, parameters, selection))
        source = link.by_key(layout.spec.name, layout.listed(parameters, keys))
        sql = f"SELECT {layout.key} FROM {source} ON {layout.same_key} WHERE {condition}"
        return {key for (key,) in link.run(sql, parameters)}

    def survey_range(self, selection: Selection, span: Range) -> RangeSurvey:
        link = self.link
        layout, parameters = Clauses(link, selection.table), Parameters(link)
        inside = (
            f"SELECT {layout.age} FROM {layout.name} AS t"
            f" WHERE {where(layout, parameters, selection)} AND {layout.within(parameters, span)}"
            f" ORDER BY {layout.order()} {link.limit(span.size + 1)}"
        )
        times, keys = zip(span.first, span.last, strict=True)
        ends = (
            f"SELECT COUNT(*) FROM {layout.listed(parameters, keys, (MOMENT, times))}"
            f" WHERE EXISTS (SELECT 1 FROM {layout.name} AS t{link.seek_hint}"
            f' WHERE {layout.same_key} AND {layout.age} = k."At")'
        )
        sql = f"SELECT ({ends}), (SELECT COUNT(*) FROM ({inside}) AS inside)"
        return RangeSurvey(*link.run(sql, parameters)[0])

    def _page(
        self,
        layout: Clauses,
        parameters: Parameters,
        condition: str,
        columns: Sequence[str],
        after: Position | None,
        limit: int,
        newest_first: bool,
    ) -> str:
        select = f"SELECT {', '.join(columns)} FROM {layout.name} AS t WHERE {condition}"
        first = f"ORDER BY {layout.order(newest_first)} {self.link.limit(limit)}"
        if after is None:
            return f"{select} {first}"
        # Two seeks. With OR instead, each page inside a bulk move would read that move from its start.
        at = parameters.bind(after.at, MOMENT)
        by_age, by_key = "<>" if newest_first else "><"
        tied = f"{select} AND {layout.age} = {at} AND {layout.tie(parameters, by_key, after)} {first}"
        beyond = f"{select} AND {layout.age} {by_age} {at} {first}"
        both = f"SELECT * FROM ({tied}) AS tied UNION ALL SELECT * FROM ({beyond}) AS beyond"
        return f"SELECT * FROM ({both}) AS t {first}"

    def _select(self, selection: Selection) -> tuple[Clauses, Parameters, str]:
        layout, parameters = Clauses(self.link, selection.table), Parameters(self.link)
        condition = where(layout, parameters, selection)
        if layout.is_job_table and not self.link.folds_names:
            # No index serves a folded name, so find how the table spells it and ask for that as well.
            stored = {
                "Id": self._stored_ids(layout, selection),
                "Queue": self._stored_queues(layout, selection),
            }
            for name, found in stored.items():
                if found is not None:
                    bound = ", ".join(parameters.bind(one, layout.columns[name]) for one in found)
                    condition += f" AND {of_t(name)} IN ({bound})" if found else f" AND {NEVER}"
        return layout, parameters, condition

    def _stored_ids(self, layout: Clauses, selection: Selection) -> list[str] | None:
        """The queue's ids are unique once folded, so if the key finds each of them there is no other."""
        ids = selection.filter.ids
        if not 0 < len(ids) <= MAX_INLINE_NAMES:
            return None
        parameters, column = Parameters(self.link), layout.columns["Id"]
        tries = {one for key in self.link.holdable(column, ids) for one in spellings(key)}
        source = self.link.by_key(layout.spec.name, layout.listed(parameters, list(tries)))
        found = [
            key
            for (key,) in self.link.read(
                f"SELECT {layout.key} FROM {source} ON {layout.same_key}", parameters
            )
        ]
        return found if set(map(fold, found)) == set(map(fold, ids)) else None

    def _stored_queues(self, layout: Clauses, selection: Selection) -> list[str] | None:
        if not selection.filter.queues or not self.catalog.has_index(layout.spec.name, ("Queue",)):
            return None
        found = self.link.distinct(layout.name, "Queue", MAX_QUEUES_LISTED)
        wanted = set(map(fold, selection.filter.queues))
        return None if found is None else [name for name in found if fold(name) in wanted]


def holding(link: Session) -> dict[Place, str]:
    """For each job table, the condition that it holds the Id of k. Of JobsHot we may read little else."""
    return {
        place: f'EXISTS (SELECT j."Id" FROM {link.table(name)} AS j{link.seek_hint} WHERE j."Id" = k."Id")'
        for place, name in JOB_TABLES.items()
    }


def _search(link: Session, wanted: Sequence[T], look: Callable[[Sequence[T]], dict[T, str]]) -> dict[T, str]:
    """What `look` finds, asking again for the rest where a job can move while the statement runs."""
    found: dict[T, str] = {}
    for _look in range(1 if link.reads_versions else LOOKS_WITHOUT_SNAPSHOT):
        if rest := [one for one in wanted if one not in found]:
            found |= look(rest)
    return found


def _first_true(link: Session, parameters: Parameters, given: str, cases: dict[Any, str]) -> list[Any]:
    """The number of each row of k for which a case holds, with the name of the first that does."""
    tests = " ".join(f"WHEN {condition} THEN '{name}'" for name, condition in cases.items())
    return [
        row for row in link.run(f'SELECT k."Number", CASE {tests} END FROM {given}', parameters) if row[1]
    ]


def locate(link: Session, keys: Sequence[str]) -> dict[str, Place]:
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
    link: Session

    def lookup(self, table: Table, keys: Sequence[str]) -> dict[str, Row]:
        found = self._fetch(Clauses(self.link, table), keys)
        return dict(zip(found, map(Row._make, found.values()), strict=True))

    def read_whole(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> list[WholeRow]:
        layout, link = Clauses(self.link, table), self.link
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
        layout, link = Clauses(self.link, table), self.link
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
        layout, link = Clauses(self.link, table), self.link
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
        layout: Clauses,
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


class VersionReads:
    link: Session

    def size_if_unchanged(self, table: Table, rows: Sequence[Row]) -> int | None:
        if not rows:
            return 0
        layout, parameters = Clauses(self.link, table), Parameters(self.link)
        source = self.link.by_key(layout.spec.name, layout.listed_versions(parameters, rows))
        sql = f"SELECT COUNT(*), SUM(CAST({layout.size} AS bigint)) FROM {source} ON {layout.same_version}"
        found, size = self.link.read(sql, parameters)[0]
        return int(size) if found == len(rows) else None
