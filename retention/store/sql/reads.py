"""Every read of the queue's rows: by a Selection, and by their keys."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, TypeVar

from retention.store.chokaq import ARCHIVE, DLQ, HOT, ID, JOB_COLUMNS, QUEUE, SENSITIVE
from retention.store.filters import Selection, fold
from retention.store.interface import Dimension
from retention.store.rows import (
    Cell,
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
)
from retention.store.schema import Column, Kind
from retention.store.sql.catalog import Catalog
from retention.store.sql.clauses import MAX_INLINE_NAMES, NEVER, Clauses, of_t, spellings, where
from retention.store.sql.session import MOMENT, Parameters, Session
from retention.store.tables import Table

# Listing a table's queues costs one seek each. Past this many it is no longer a short cut.
MAX_QUEUES_LISTED = 200

JOB_TABLES = {Place.HOT: HOT.name, Place.ARCHIVE: ARCHIVE.name, Place.DLQ: DLQ.name}

# A look misses a job only if the job moves during it. To miss them all it must move during each.
LOOKS_WITHOUT_SNAPSHOT = 3

T = TypeVar("T")

_ID = JOB_COLUMNS[0]
_NUMBER = Column("Number", Kind.INT)
ROW_WIDTH = len(Row._fields)


class Reads:
    session: Session
    catalog: Catalog

    def count(self, selection: Selection) -> int:
        clauses, parameters, condition = self._select(selection)
        return self.session.read(f"SELECT COUNT(*) FROM {clauses.name} AS t WHERE {condition}", parameters)[
            0
        ][0]

    def summarize(self, selection: Selection, by: Sequence[Dimension], limit: int = 1000) -> list[Group]:
        session = self.session
        clauses, parameters, condition = self._select(selection)
        sources = {"queue": QUEUE, "type": clauses.spec.type, "reason": clauses.spec.reason}
        exact, folded, shown = [], [], []
        for dimension, name in sources.items():
            if dimension not in by or name is None:
                shown.append("''" if dimension in by and dimension == "type" else "NULL")
                continue
            column, is_name = of_t(name), dimension != "reason"
            exact.append(column)
            folded.append(session.fold(column) if is_name else column)
            shown.append(session.text(f"MIN({column})") if is_name else column)
        # Grouping by the exact spelling first leaves only a few names to fold.
        totals = ["COUNT(*) AS n", f"MIN({clauses.age}) AS oldest", f"MAX({clauses.age}) AS newest"]
        inner = f"SELECT {', '.join(exact + totals)} FROM {clauses.name} AS t WHERE {condition}"
        shown += ["CAST(SUM(t.n) AS bigint)", session.stamp("MIN(t.oldest)"), session.stamp("MAX(t.newest)")]
        if exact:
            groups = ", ".join(folded)
            source = (
                f"({inner} GROUP BY {', '.join(exact)}) AS t GROUP BY {groups}"
                f" ORDER BY SUM(t.n) DESC, {groups} {session.limit(limit)}"
            )
        else:
            source = f"({inner}) AS t"
        found = starmap(Group, session.read(f"SELECT {', '.join(shown)} FROM {source}", parameters))
        return [group for group in found if group.rows]

    def histogram(self, selection: Selection, edges: Sequence[Stamp]) -> list[int]:
        if not edges:
            return [self.count(selection)]
        parameters = Parameters(self.session)
        bound = [parameters.bind(edge, MOMENT) for edge in edges]
        clauses, parameters, condition = self._select(selection, parameters)
        bars = f"SELECT {clauses.bar(bound)} AS bar FROM {clauses.name} AS t WHERE {condition}"
        found = dict(
            self.session.read(f"SELECT b.bar, COUNT(*) FROM ({bars}) AS b GROUP BY b.bar", parameters)
        )
        return [found.get(bar, 0) for bar in range(len(edges) + 1)]

    def cells(self, selection: Selection, edges: Sequence[Stamp]) -> list[Cell]:
        parameters = Parameters(self.session)
        bound = [parameters.bind(edge, MOMENT) for edge in edges]
        clauses, parameters, condition = self._select(selection, parameters)
        spec = clauses.spec
        columns = ", ".join(of_t(name) for name in (QUEUE, spec.type, spec.reason) if name)
        bars = f"SELECT {columns}, {clauses.bar(bound)} AS bar FROM {clauses.name} AS t WHERE {condition}"
        kind = ", ".join(clauses.kind)
        sql = f"SELECT {kind}, t.bar, COUNT(*) FROM ({bars}) AS t GROUP BY {columns}, t.bar"
        return list(starmap(Cell, self.session.read(sql, parameters)))

    def scan(
        self,
        selection: Selection,
        *,
        after: Position | None = None,
        limit: int,
        newest_first: bool = False,
        versions: bool = False,
        sizes: bool = False,
        committed: bool = False,
    ) -> list[Row]:
        if limit < 1:
            return []
        clauses, parameters, condition = self._select(selection)
        columns = plain_columns(clauses)
        if versions:
            columns.append(f"{clauses.digest} AS digest")
        if sizes:
            columns.append(f"{clauses.size} AS weight")
        page = self._page(clauses, parameters, condition, columns, after, limit, newest_first)
        row = clauses.row("t.digest" if versions else "''", "t.weight" if sizes else "0")
        sql = f"SELECT {row} FROM ({page}) AS t ORDER BY {clauses.order(newest_first)}"
        return list(starmap(Row, self.session.read(sql, parameters, committed=committed)))

    def next_range(
        self, selection: Selection, *, after: Position | None, limit: int, weigh: float = 0
    ) -> Range | None:
        if limit < 1:
            return None
        clauses, parameters, condition = self._select(selection)
        columns = [clauses.age, *(of_t(column.name) for column in clauses.ties)]
        page = self._page(clauses, parameters, condition, columns, after, limit, newest_first=False)
        over = f"OVER (ORDER BY {clauses.order()})"
        numbered = (
            f"SELECT {', '.join(columns)}, ROW_NUMBER() {over} AS n, LEAD({clauses.age}) {over} AS next_at"
            f" FROM ({page}) AS t"
        )
        found = self.session.read(
            f"SELECT {self.session.stamp(clauses.age)}, {clauses.key}, t.n FROM ({numbered}) AS t"
            f" WHERE t.n = 1 OR t.next_at IS NULL OR {_is_sampled(weigh)} ORDER BY t.n",
            parameters,
            committed=True,
        )
        if not found:
            return None
        times, keys, numbers = zip(*found, strict=True)
        rows, sizes = numbers[-1], self.sizes(selection.table, keys if weigh else (), times=times)
        byte_count = sum(sizes.values()) * rows // len(sizes) if sizes else 0
        return Range(Position(*found[0][:2]), Position(*found[-1][:2]), rows, byte_count)

    def sample(self, selection: Selection, *, share: float, limit: int) -> list[Row]:
        clauses, parameters, condition = self._select(selection)
        # In whatever order is cheapest, so that it is one pass over an index, as a count is.
        any_order = self.session.any_order
        numbered = (
            f"SELECT {', '.join(plain_columns(clauses))}, ROW_NUMBER() OVER ({any_order}) AS n"
            f" FROM {clauses.name} AS t WHERE {condition}"
        )
        sql = (
            f"SELECT {clauses.row()} FROM ({numbered}) AS t WHERE {_is_sampled(share)}"
            f" ORDER BY t.n {self.session.limit(limit)}"
        )
        rows = list(starmap(Row, self.session.read(sql, parameters)))
        sizes = self.sizes(selection.table, [row.key for row in rows], times=[row.at for row in rows])
        return [row._replace(size=sizes[row.key]) for row in rows if row.key in sizes]

    def sizes(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> dict[str, int]:
        if not keys:
            return {}
        clauses, parameters = Clauses(self.session, table), Parameters(self.session)
        sql = f"SELECT {clauses.key}, {clauses.size} FROM {clauses.found(parameters, keys, times)}"
        return {key: int(size) for key, size in self.session.read(sql, parameters)}

    def selected_keys(self, selection: Selection, keys: Sequence[str]) -> set[str]:
        if not keys:
            return set()
        session = self.session
        clauses, parameters = Clauses(session, selection.table), Parameters(session)
        condition = session.residual(where(clauses, parameters, selection))
        sql = f"SELECT {clauses.key} FROM {clauses.found(parameters, keys)} WHERE {condition}"
        return {key for (key,) in session.run(sql, parameters)}

    def survey_range(self, selection: Selection, span: Range) -> RangeSurvey:
        session = self.session
        clauses, parameters = Clauses(session, selection.table), Parameters(session)
        inside = (
            f"SELECT {clauses.age} FROM {clauses.name} AS t"
            f" WHERE {where(clauses, parameters, selection)} AND {clauses.within(parameters, span)}"
            f" ORDER BY {clauses.order()} {session.limit(span.size + 1)}"
        )
        times, keys = zip(span.first, span.last, strict=True)
        ends = (
            f"SELECT COUNT(*) FROM {clauses.listed(parameters, keys, (MOMENT, times))}"
            f" WHERE EXISTS (SELECT 1 FROM {clauses.name} AS t{session.seek_hint}"
            f' WHERE {clauses.same_key} AND {clauses.age} = k."At")'
        )
        sql = f"SELECT ({ends}), (SELECT COUNT(*) FROM ({inside}) AS inside)"
        return RangeSurvey(*session.run(sql, parameters)[0])

    def _page(
        self,
        clauses: Clauses,
        parameters: Parameters,
        condition: str,
        columns: Sequence[str],
        after: Position | None,
        limit: int,
        newest_first: bool,
    ) -> str:
        select = f"SELECT {', '.join(columns)} FROM {clauses.name} AS t WHERE {condition}"
        first = f"ORDER BY {clauses.order(newest_first)} {self.session.limit(limit)}"
        if after is None:
            return f"{select} {first}"
        # Two seeks. With OR instead, each page inside a bulk move would read that move from its start.
        at = parameters.bind(after.at, MOMENT)
        by_age, by_key = "<>" if newest_first else "><"
        tied = f"{select} AND {clauses.age} = {at} AND {clauses.tie(parameters, by_key, after)} {first}"
        beyond = f"{select} AND {clauses.age} {by_age} {at} {first}"
        both = f"SELECT * FROM ({tied}) AS tied UNION ALL SELECT * FROM ({beyond}) AS beyond"
        return f"SELECT * FROM ({both}) AS t {first}"

    def _select(
        self, selection: Selection, parameters: Parameters | None = None
    ) -> tuple[Clauses, Parameters, str]:
        """Bind any long list before this: `where` makes room for what is bound already."""
        clauses, parameters = Clauses(self.session, selection.table), parameters or Parameters(self.session)
        as_stored = []
        if clauses.is_job_table and not self.session.folds_names:
            # No index serves a folded name, so find how the table spells it and ask for that as well.
            stored = {
                ID: self._stored_ids(clauses, selection),
                QUEUE: self._stored_queues(clauses, selection),
            }
            for name, found in stored.items():
                if found is not None:
                    bound = ", ".join(parameters.bind(one, clauses.columns[name]) for one in found)
                    as_stored.append(f"{of_t(name)} IN ({bound})" if found else NEVER)
        return clauses, parameters, " AND ".join([where(clauses, parameters, selection), *as_stored])

    def _stored_ids(self, clauses: Clauses, selection: Selection) -> list[str] | None:
        """The queue's ids are unique once folded, so if the key finds each of them there is no other."""
        ids = selection.filter.ids
        if not 0 < len(ids) <= MAX_INLINE_NAMES:
            return None
        parameters, column = Parameters(self.session), clauses.columns[ID]
        tries = {one for key in self.session.holdable(column, ids) for one in spellings(key)}
        sql = f"SELECT {clauses.key} FROM {clauses.found(parameters, list(tries))}"
        found = [key for (key,) in self.session.read(sql, parameters)]
        return found if set(map(fold, found)) == set(map(fold, ids)) else None

    def _stored_queues(self, clauses: Clauses, selection: Selection) -> list[str] | None:
        if not selection.filter.queues or not self.catalog.has_index(clauses.spec.name, (QUEUE,)):
            return None
        found = self.session.distinct(clauses.name, QUEUE, MAX_QUEUES_LISTED)
        wanted = set(map(fold, selection.filter.queues))
        return None if found is None else [name for name in found if fold(name) in wanted]

    def lookup(self, table: Table, keys: Sequence[str]) -> dict[str, Row]:
        found = self._fetch(Clauses(self.session, table), keys)
        return dict(zip(found, map(Row._make, found.values()), strict=True))

    def job(self, table: Table, key: str, *, max_characters: int) -> JobDetail | None:
        clauses, session = Clauses(self.session, table), self.session
        plain = [column for column in clauses.spec.columns if column.name not in SENSITIVE]
        sensitive = [name for name in SENSITIVE if name in clauses.columns]
        columns = [clauses.value(column) for column in plain]
        for name in sensitive:
            columns += [
                session.raw_text(session.prefix(of_t(name), max_characters)),
                session.characters(of_t(name)),
            ]
        for found in self._fetch(clauses, [key], columns, committed=False).values():
            rest = iter(found[ROW_WIDTH:])
            fields = {column.name: next(rest) for column in plain}
            excerpts = {name: self._excerpt(next(rest), next(rest)) for name in sensitive}
            return JobDetail(Row._make(found[:ROW_WIDTH]), fields, excerpts)
        return None

    def locate(self, keys: Sequence[str]) -> dict[str, Place]:
        return locate(self.session, keys)

    def survey(self, table: Table, rows: Sequence[Row]) -> Survey:
        clauses, session = Clauses(self.session, table), self.session
        here = f"EXISTS (SELECT 1 FROM {clauses.name} AS t{session.seek_hint} WHERE"
        cases: dict[Any, str] = {"unchanged": f"{here} {clauses.same_version})"}
        cases |= holding(session) if clauses.is_job_table else {"changed": f"{here} {clauses.same_key})"}

        def look(wanted: Sequence[Row]) -> dict[Row, str]:
            parameters = Parameters(session)
            given = clauses.listed_versions(parameters, wanted, (_NUMBER, list(range(len(wanted)))))
            return {wanted[n]: fate for n, fate in _first_true(session, parameters, given, cases)}

        found = _search(session, rows, look)
        return Survey(
            unchanged={row.key for row, fate in found.items() if fate == "unchanged"},
            gone={row.key for row in rows if row not in found},
        )

    def _fetch(
        self,
        clauses: Clauses,
        keys: Sequence[str],
        more: Sequence[str] = (),
        *,
        committed: bool = True,
        times: Sequence[Stamp] = (),
    ) -> dict[str, Any]:
        """A Row's fields and then `more`, by the key as stored."""
        session = self.session
        columns = clauses.row(clauses.digest, clauses.size, *more)

        def fetch(wanted: Sequence[str], at: Sequence[Stamp] = ()) -> dict[str, Any]:
            if not wanted:
                return {}
            parameters = Parameters(session)
            sql = f"SELECT {columns} FROM {clauses.found(parameters, wanted, at)}"
            return {row[0]: row for row in session.read(sql, parameters, committed=committed)}

        if not clauses.is_job_table:
            return fetch(keys)
        if times and clauses.is_found_by_age:
            return fetch(keys, times)
        keys = session.holdable(_ID, keys)
        found = fetch(keys)
        if len(found) < len(keys) and not session.folds_names:
            seen = set(map(fold, found))
            found |= fetch([one for key in keys if fold(key) not in seen for one in spellings(key) - {key}])
        return found

    def _excerpt(self, start: str | bytes | None, length: int | None) -> Excerpt | None:
        if length is None:
            return None
        return Excerpt(
            self.session.decode(start, "replace") if isinstance(start, bytes) else start or "", length
        )


def plain_columns(clauses: Clauses) -> list[str]:
    """Those that `Clauses.row` reads."""
    spec = clauses.spec
    return [
        of_t(name) for name in dict.fromkeys([*spec.key, spec.age, QUEUE, spec.type, spec.reason]) if name
    ]


def _is_sampled(share: float) -> str:
    """True of this share of the row numbers t.n.

    Steps of the golden ratio spread them evenly, where every tenth row could keep time with a recurring job.
    """
    whole = 2**31 - 1  # a larger literal is no integer to SQL Server
    return f"((t.n * 1327217885) & {whole}) <= {int(min(share, 1) * whole)}" if share else NEVER


def holding(session: Session, is_its_id: str = f'= k."{ID}"') -> dict[Place, str]:
    """For each job table, the condition that it holds the Id of k. Of JobsHot we may read little else."""
    same = f'j."{ID}" {is_its_id}'
    return {
        place: f'EXISTS (SELECT j."{ID}" FROM {session.table(name)} AS j{session.seek_hint} WHERE {same})'
        for place, name in JOB_TABLES.items()
    }


def _search(
    session: Session, wanted: Sequence[T], look: Callable[[Sequence[T]], dict[T, str]]
) -> dict[T, str]:
    """What `look` finds, asking again for the rest where a job can move while the statement runs."""
    found: dict[T, str] = {}
    for _look in range(1 if session.reads_versions else LOOKS_WITHOUT_SNAPSHOT):
        if rest := [one for one in wanted if one not in found]:
            found |= look(rest)
    return found


def _first_true(session: Session, parameters: Parameters, given: str, cases: dict[Any, str]) -> list[Any]:
    """The number of each row of k for which a case holds, with the name of the first that does."""
    tests = " ".join(f"WHEN {condition} THEN '{name}'" for name, condition in cases.items())
    return [
        row for row in session.run(f'SELECT k."Number", CASE {tests} END FROM {given}', parameters) if row[1]
    ]


def locate(session: Session, keys: Sequence[str]) -> dict[str, Place]:
    def look(wanted: Sequence[str]) -> dict[str, str]:
        tries = [
            (number, one)
            for number, key in enumerate(wanted)
            for one in ([key] if session.folds_names else spellings(key))
        ]
        parameters = Parameters(session)
        given = session.records(parameters, [_NUMBER, _ID], list(zip(*tries, strict=True)))
        return {wanted[n]: place for n, place in _first_true(session, parameters, given, holding(session))}

    return {key: Place(place) for key, place in _search(session, session.holdable(_ID, keys), look).items()}
