"""Reading the text of many rows, in answers whose size is bounded."""

from collections.abc import Sequence
from typing import Any

from retention.store.filters import Selection
from retention.store.rows import Position, Row, Texts
from retention.store.sql.clauses import Clauses, of_t
from retention.store.sql.reads import ROW_WIDTH, Reads, plain_columns
from retention.store.sql.session import Parameters
from retention.store.tables import Table


class TextReads(Reads):
    def texts(
        self,
        selection: Selection,
        columns: Sequence[str],
        *,
        after: Position | None = None,
        limit: int,
        most_bytes: int,
        versions: bool = False,
        committed: bool = False,
    ) -> Texts:
        clauses, parameters, condition = self._select(selection)
        inner = self._inner_columns(clauses, columns, most_bytes, versions)
        page = self._page(clauses, parameters, condition, inner, after, limit, newest_first=False)
        sql = f"SELECT {self._outer_columns(clauses, columns)} FROM ({page}) AS t ORDER BY {clauses.order()}"
        return self._texts(self.session.read(sql, parameters, committed=committed), columns)

    def texts_of(
        self,
        table: Table,
        keys: Sequence[str],
        columns: Sequence[str],
        *,
        most_bytes: int,
        versions: bool = False,
        committed: bool = False,
    ) -> Texts:
        if not keys:
            return self._texts([], columns)
        clauses, parameters = Clauses(self.session, table), Parameters(self.session)
        inner = ", ".join(self._inner_columns(clauses, columns, most_bytes, versions))
        found = f"SELECT {inner} FROM {clauses.found(parameters, keys)}"
        sql = f"SELECT {self._outer_columns(clauses, columns)} FROM ({found}) AS t"
        return self._texts(self.session.read(sql, parameters, committed=committed), columns)

    def _inner_columns(
        self, clauses: Clauses, columns: Sequence[str], most_bytes: int, versions: bool
    ) -> list[str]:
        counts = [f"COALESCE({self.session.byte_count(of_t(name))}, 0)" for name in columns]
        byte_count = " + ".join(counts) or "0"
        return [
            *plain_columns(clauses),
            f"{clauses.digest} AS digest" if versions else "'' AS digest",
            f"{clauses.size if versions else 0} AS weight",
            f"{byte_count} AS text_bytes",
            *(f'CASE WHEN {byte_count} <= {most_bytes:d} THEN {of_t(c)} END AS "{c}"' for c in columns),
        ]

    def _outer_columns(self, clauses: Clauses, columns: Sequence[str]) -> str:
        texts = (self.session.raw_text(of_t(name)) for name in columns)
        return clauses.row("t.digest", "t.weight", "t.text_bytes", *texts)

    def _texts(self, found: list[Any], columns: Sequence[str]) -> Texts:
        if not found:
            return Texts([], [], [[] for _name in columns])
        fields, decode = list(zip(*found, strict=True)), self.session.decode
        texts: list[Sequence[str | None]] = [
            [decode(value, "replace") if type(value) is bytes else value for value in column]
            for column in fields[ROW_WIDTH + 1 :]
        ]
        return Texts(list(map(Row, *fields[:ROW_WIDTH])), fields[ROW_WIDTH], texts)
