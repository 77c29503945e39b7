"""Reading a batch before it goes: its stretch, and every column of its rows with their versions."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

from retention.store.chokaq import SENSITIVE
from retention.store.filters import Selection
from retention.store.rows import Row, Stamp, Stretch, WholeRow
from retention.store.sql.clauses import Clauses, of_t, where
from retention.store.sql.reads import ROW_WIDTH, Reads
from retention.store.sql.session import Parameters
from retention.store.tables import Table


class BatchReads(Reads):
    def read_whole(self, table: Table, keys: Sequence[str], *, times: Sequence[Stamp] = ()) -> list[WholeRow]:
        columns = _Columns(clauses := Clauses(self.session, table))
        found = self._fetch(clauses, keys, columns.more, times=times).values()
        return columns.whole((Row._make(each[:ROW_WIDTH]), each) for each in found)

    def stretch(self, selection: Selection, rows: Sequence[Row], *, whole_up_to: int = 0) -> Stretch:
        if not rows:
            return Stretch([], [])
        clauses, parameters = Clauses(self.session, selection.table), Parameters(self.session)
        columns = _Columns(clauses, whole_up_to) if whole_up_to else None
        fields = clauses.row(clauses.digest, clauses.size, *(columns.more if columns else ()))
        found = self.session.read(
            _stretch(clauses, parameters, selection, rows, fields), parameters, committed=True
        )
        if columns is None:
            return Stretch(list(starmap(Row, found)), [])
        there = [Row._make(each[:ROW_WIDTH]) for each in found]
        small = (pair for pair in zip(there, found, strict=True) if pair[0].size <= whole_up_to)
        return Stretch(there, columns.whole(small))

    def weigh_stretch(self, selection: Selection, rows: Sequence[Row]) -> tuple[int, int]:
        clauses, parameters = Clauses(self.session, selection.table), Parameters(self.session)
        inside = _stretch(clauses, parameters, selection, rows, f"CAST({clauses.size} AS bigint) AS weight")
        sql = f"SELECT COUNT(*), SUM(s.weight) FROM ({inside}) AS s"
        [(count, byte_count)] = self.session.read(sql, parameters, committed=True)
        return count, int(byte_count or 0)


def _stretch(
    clauses: Clauses, parameters: Parameters, selection: Selection, rows: Sequence[Row], fields: str
) -> str:
    return (
        f"SELECT {fields} FROM {clauses.name} AS t"
        f" WHERE {clauses.stretch(parameters, rows)} AND {where(clauses, parameters, selection)}"
        f" ORDER BY {clauses.order()} {clauses.session.limit(len(rows) + 1)}"
    )


class _Columns:
    """What to select after a Row's fields, so that no column is sent twice. A longer text comes as NULL."""

    def __init__(self, clauses: Clauses, most_bytes: int | None = None) -> None:
        self._session, self._names = clauses.session, list(clauses.columns)
        self._raw = [name for name in SENSITIVE if name in clauses.columns]
        self.more: list[str] = []
        fields, places = clauses.fields, []
        for name, column in clauses.columns.items():
            value = self._text(name, most_bytes) if name in self._raw else clauses.value(column)
            if value not in fields:
                self.more.append(value)
            places.append(fields.index(value) if value in fields else ROW_WIDTH + len(self.more) - 1)
        self._pick = itemgetter(*places)

    def whole(self, found: Iterable[tuple[Row, Any]]) -> list[WholeRow]:
        """Less the rows whose text cannot be decoded exactly."""
        rows = []
        for row, selected in found:
            values = dict(zip(self._names, self._pick(selected), strict=True))
            try:
                for name in self._raw:
                    if type(values[name]) is bytes:
                        values[name] = self._session.decode(values[name], "strict")
            except UnicodeDecodeError:
                continue
            rows.append(WholeRow(row, values))
        return rows

    def _text(self, name: str, most_bytes: int | None) -> str:
        text = of_t(name)
        if most_bytes is not None:
            text = f"CASE WHEN {self._session.byte_count(text)} <= {most_bytes:d} THEN {text} END"
        return self._session.raw_text(text)
