"""Reads of the rows that a Selection names."""

from collections.abc import Sequence
from itertools import starmap

from retention.store.filters import Selection, fold
from retention.store.interface import Dimension
from retention.store.rows import Group, Position, Range, RangeSurvey, Row
from retention.store.sql.catalog import Catalog
from retention.store.sql.layout import Layout, of_t, spellings
from retention.store.sql.link import MOMENT, Link, Parameters
from retention.store.sql.predicates import MAX_INLINE_NAMES, NEVER, where
from retention.store.stamps import Stamp

# Listing a table's queues costs one seek each. Past this many it is no longer a short cut.
MAX_QUEUES_LISTED = 200


class SelectionReads:
    link: Link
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
        layout, parameters = Layout(link, selection.table), Parameters(link)
        condition = link.residual(where(layout, parameters, selection))
        source = link.by_key(layout.spec.name, layout.listed(parameters, keys))
        sql = f"SELECT {layout.key} FROM {source} ON {layout.same_key} WHERE {condition}"
        return {key for (key,) in link.run(sql, parameters)}

    def survey_range(self, selection: Selection, span: Range) -> RangeSurvey:
        link = self.link
        layout, parameters = Layout(link, selection.table), Parameters(link)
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
        layout: Layout,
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

    def _select(self, selection: Selection) -> tuple[Layout, Parameters, str]:
        layout, parameters = Layout(self.link, selection.table), Parameters(self.link)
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

    def _stored_ids(self, layout: Layout, selection: Selection) -> list[str] | None:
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

    def _stored_queues(self, layout: Layout, selection: Selection) -> list[str] | None:
        if not selection.filter.queues or not self.catalog.has_index(layout.spec.name, ("Queue",)):
            return None
        found = self.link.distinct(layout.name, "Queue", MAX_QUEUES_LISTED)
        wanted = set(map(fold, selection.filter.queues))
        return None if found is None else [name for name in found if fold(name) in wanted]
