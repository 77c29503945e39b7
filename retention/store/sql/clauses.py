"""The pieces of a statement about one table, always aliased t: its order, keys, versions and WHERE."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from retention.store.chokaq import ID, OUTCOME, QUEUE, REASON, TYPE
from retention.store.filters import Filter, Selection, fold
from retention.store.rows import Position, Range, Row, Stamp, to_stamp
from retention.store.schema import FIXED_BYTES, Column, Kind
from retention.store.sql.merging import Combinations, merged
from retention.store.sql.session import MOMENT, Parameters, Session
from retention.store.tables import Table

DIGEST = Column("Digest", Kind.VARCHAR, 64)

# SQL Server takes 2,100 parameters in all. The rest is room for the times of the holds.
MAX_INLINE_NAMES = 1000
# No index serves a list of names to leave out, and planning a long one for every batch is slow.
_MOST_EXCLUDED = 32
ALWAYS, NEVER = "1 = 1", "1 = 0"
# In one CASE. SQL Server nests them ten deep, and four is then enough for any statement.
_CASES = 8
# Of one column of a stretch. With more, it is unlikely to pass over any.
_MOST_KINDS = 32
END = ";"  # of a version in words


def of_t(name: str) -> str:
    return f't."{name}"'


def version_in_words(row: Row) -> str:
    """Only the key varies in length, so several in a row read one way alone, unless a key has the END."""
    return f"{row.at}{row.digest}{row.key}{END}"


def spellings(key: str) -> set[str]:
    """The ways a GUID gets written, for engines whose key index does not fold."""
    bare = key.rstrip(" ")
    return {key, bare, bare.lower(), bare.upper()}


class Clauses:
    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.spec = session, table.spec
        self.name = session.table(self.spec.name)
        self.columns = {column.name: column for column in self.spec.columns}
        self.age = of_t(self.spec.age)
        self.is_job_table = self.spec.key == (ID,)
        self.is_found_by_age = self.is_job_table and session.finds_rows_by_age
        # What orders the rows that share a time.
        self.ties = [self.columns[name] for name in self.spec.key if name != self.spec.age]

    @property
    def key(self) -> str:
        if self.is_job_table:
            return self.session.text(of_t(ID))
        # The queue's name goes last, because it alone may contain the separator.
        outcome, reason = (f"CAST({of_t(name)} AS varchar(11))" for name in (OUTCOME, REASON))
        parts = [self.session.stamp(self.age), "'|'", outcome, "'|'", reason, "'|'"]
        return self.session.concatenate([*parts, self.session.text(of_t(QUEUE))])

    def key_values(self, key: str) -> tuple[Any, ...]:
        """In the order of the table's key columns."""
        if self.is_job_table:
            return (key,)
        at, outcome, reason, queue = key.split("|", 3)
        return at, queue, int(outcome), int(reason)

    @property
    def digest(self) -> str:
        return self.session.digest(self.spec) if self.spec.editable else "''"

    @property
    def size(self) -> str:
        text = [of_t(column.name) for column in self.spec.columns if column.kind not in FIXED_BYTES]
        fixed = sum(FIXED_BYTES.get(column.kind, 0) for column in self.spec.columns)
        return " + ".join([*(f"COALESCE({self.session.byte_count(one)}, 0)" for one in text), str(fixed)])

    @property
    def kind(self) -> list[str]:
        """A queue, a type and a reason."""
        session, spec = self.session, self.spec
        job_type = session.text(of_t(spec.type)) if spec.type else "''"
        return [session.text(of_t(QUEUE)), job_type, of_t(spec.reason) if spec.reason else "NULL"]

    @property
    def fields(self) -> list[str]:
        """Of a Row, as far as its reason."""
        return [self.key, self.session.stamp(self.age), *self.kind]

    def row(self, *more: str) -> str:
        return ", ".join([*self.fields, *more])

    def value(self, column: Column) -> str:
        if column.kind is Kind.TIME:
            return self.session.stamp(of_t(column.name))
        return self.session.text(of_t(column.name)) if column.kind is Kind.VARCHAR else of_t(column.name)

    def bar(self, edges: Sequence[str], first: int = 0) -> str:
        """How many of these ascending times a row has reached. Nested, so that it is compared with few."""
        if not edges:
            return str(first)
        step, start, cases = len(edges) // _CASES + 1, 0, []
        for end in range(step - 1, len(edges), step):
            cases.append(f"WHEN {self.age} < {edges[end]} THEN {self.bar(edges[start:end], first + start)}")
            start = end + 1
        return f"CASE {' '.join(cases)} ELSE {self.bar(edges[start:], first + start)} END"

    def order(self, newest_first: bool = False) -> str:
        by_age, by_key = ("DESC", "ASC") if newest_first else ("ASC", "DESC")
        return ", ".join([f"{self.age} {by_age}", *(f"{of_t(c.name)} {by_key}" for c in self.ties)])

    def tie(self, parameters: Parameters, operator: str, position: Position) -> str:
        """Compares the key of a row with that of a position at the same time."""
        values = self.key_values(position.key)[-len(self.ties) :]
        pairs = [(of_t(c.name), parameters.bind(v, c)) for c, v in zip(self.ties, values, strict=True)]
        column, value = pairs.pop()
        condition = f"{column} {operator} {value}"
        for column, value in reversed(pairs):
            condition = f"({column} {operator[0]} {value} OR ({column} = {value} AND {condition}))"
        return condition

    def within(self, parameters: Parameters, span: Range) -> str:
        first = parameters.bind(span.first.at, MOMENT)
        from_first, to_last = self.tie(parameters, "<=", span.first), self.tie(parameters, ">=", span.last)
        if span.first.at == span.last.at:
            # Spelled out so that a batch inside a bulk move seeks, rather than reading the whole move.
            return f"{self.age} = {first} AND {from_first} AND {to_last}"
        last = parameters.bind(span.last.at, MOMENT)
        return (
            f"{self.age} >= {first} AND {self.age} <= {last}"
            f" AND ({self.age} > {first} OR {from_first}) AND ({self.age} < {last} OR {to_last})"
        )

    def stretch(self, parameters: Parameters, rows: Sequence[Row]) -> str:
        """From the first of these rows to the last, less the other kinds of row that lie among them."""
        conditions = [self.within(parameters, Range(rows[0].position, rows[-1].position, len(rows)))]
        _, _, *kinds, _, _ = zip(*rows, strict=True)
        for name, values in zip((QUEUE, self.spec.type, self.spec.reason), map(set, kinds), strict=True):
            if name and len(values) <= _MOST_KINDS:
                bound = (parameters.bind(value, self.columns[name]) for value in sorted(values))
                conditions.append(f"{of_t(name)} IN ({', '.join(bound)})")
        return " AND ".join(conditions)

    def version(self, digest: str = "") -> str:
        """`version_in_words`, in SQL. Give the `digest` where t no longer has the editable columns."""
        return self.session.concatenate(
            [self.session.stamp(self.age), digest or self.digest, self.key, f"'{END}'"]
        )

    def listed(self, parameters: Parameters, keys: Sequence[str], *more: tuple[Column, Sequence[Any]]) -> str:
        """The relation k of these keys, with any further columns."""
        columns = [self.columns[name] for name in self.spec.key]
        values: list[Sequence[Any]] = [keys]
        if not self.is_job_table:
            values = list(zip(*map(self.key_values, keys), strict=True))
        return self.session.records(
            parameters, [*columns, *(c for c, _ in more)], [*values, *(v for _, v in more)]
        )

    def listed_versions(
        self, parameters: Parameters, rows: Sequence[Row], *more: tuple[Column, Sequence[Any]]
    ) -> str:
        keys, times, _, _, _, digests, _ = zip(*rows, strict=True)
        return self.listed(parameters, keys, (MOMENT, times), (DIGEST, digests), *more)

    def found(self, parameters: Parameters, keys: Sequence[str], times: Sequence[Stamp] = ()) -> str:
        """What follows FROM, for the rows with these keys. Their `times` may make it faster."""
        if times and self.is_found_by_age:
            given, same = self.listed(parameters, keys, (MOMENT, times)), self.same_place_by_age
        else:
            given, same = self.listed(parameters, keys), self.same_key
        return f"{self.session.by_key(self.spec.name, given)} ON {same}"

    @property
    def same_key(self) -> str:
        return " AND ".join(f'{of_t(name)} = k."{name}"' for name in self.spec.key)

    @property
    def same_place_by_age(self) -> str:
        # With a plain "=" for the Id, the planner would take the key's index. With none, a hash join
        # would compare every pair of the rows that share a time.
        own, listed = of_t(ID), f'k."{ID}"'
        return f"""{self.age} = k."At" AND {own} BETWEEN {listed} AND {listed} AND {own} || '' = {listed}"""

    @property
    def same_version(self) -> str:
        """A row that was read without its digest is known by its time alone."""
        unedited = f"""(k."Digest" = '' OR k."Digest" = {self.digest})"""
        if self.is_found_by_age:
            return f"{self.same_place_by_age} AND {self.session.residual(unedited)}"
        same_time = f'{self.age} = k."At"'
        return f"{self.same_key} AND {self.session.residual(f'{same_time} AND {unedited}')}"


def where(clauses: Clauses, parameters: Parameters, selection: Selection) -> str:
    """Reads and deletes share it, so they cannot disagree."""
    conditions = _bounds(clauses, parameters, selection.filter)
    if selection.cutoff is not None:
        conditions.append(f"{clauses.age} < {parameters.bind(selection.cutoff, MOMENT)}")
    folded = _names(clauses, parameters, selection.filter, MAX_INLINE_NAMES)
    folded += _none_of(clauses, parameters, selection.excluding)
    if folded:
        conditions.append(clauses.session.residual(" AND ".join(folded)))
    return " AND ".join(conditions) or ALWAYS


def _none_of(clauses: Clauses, parameters: Parameters, filters: tuple[Filter, ...]) -> list[str]:
    conditions = []
    for one in merged(filters) if filters else ():
        if isinstance(one, Combinations):
            parts = [_combined(clauses, one), *_none_of(clauses, parameters, one.unless)]
        else:
            parts = _bounds(clauses, parameters, one) + _names(clauses, parameters, one, _MOST_EXCLUDED)
        # No column that a filter reads is nullable, so NOT is never unknown.
        conditions.append(f"NOT ({' AND '.join(parts) or ALWAYS})")
    return conditions


def _bounds(clauses: Clauses, parameters: Parameters, given: Filter) -> list[str]:
    given.check_has_no_causes()
    conditions = []
    if given.failure_reasons:
        numbers = ", ".join(f"{number:d}" for number in given.failure_reasons)
        conditions.append(f"{of_t(clauses.spec.reason)} IN ({numbers})" if clauses.spec.reason else NEVER)
    if given.after is not None:
        conditions.append(f"{clauses.age} >= {parameters.bind(to_stamp(given.after), MOMENT)}")
    if given.before is not None:
        conditions.append(f"{clauses.age} < {parameters.bind(to_stamp(given.before), MOMENT)}")
    return conditions


def _names(clauses: Clauses, parameters: Parameters, given: Filter, most_inline: int) -> list[str]:
    parts = ((QUEUE, given.queues), (TYPE, given.types), (ID, given.ids))
    named = [_among(clauses, parameters, name, names, most_inline) for name, names in parts if names]
    return named + _none_of(clauses, parameters, given.unless)


def _among(
    clauses: Clauses, parameters: Parameters, column_name: str, names: tuple[str, ...], most_inline: int
) -> str:
    session, column = clauses.session, clauses.columns.get(column_name)
    if column is None:
        return NEVER
    folded = session.fold(of_t(column.name))
    if (number := session.staged((column.name, names))) is None:
        if not (spelt := _to_send(session, column, names)):
            return NEVER
        if len(spelt) <= min(most_inline, MAX_INLINE_NAMES - len(parameters.values)):
            return f"{folded} IN ({', '.join(session.fold(parameters.bind(n, column)) for n in spelt)})"
        # Only a count leaves out ids, so that list is not needed again.
        is_for_one_pass = column.name == ID and most_inline == _MOST_EXCLUDED
        if is_for_one_pass and (sent := session.sent_along(parameters, column, spelt)):
            return f"{folded} IN ({sent})"
        number = session.stage((column.name, names), {"Name": spelt})
    return _is_staged(session, number, {"Name": folded})


def _combined(clauses: Clauses, given: Combinations) -> str:
    session, spec = clauses.session, clauses.spec
    sources = {"queues": QUEUE, "types": spec.type, "failure_reasons": spec.reason}
    columns = [clauses.columns[name] for part in given.parts if (name := sources[part])]
    if len(columns) < len(given.parts):
        return NEVER
    # The first of two or more parts is a name, and the staged list is keyed by it.
    first, *others = columns
    own = {"Name": session.fold(of_t(first.name))}
    for column in others:
        own |= {"Type": session.fold(of_t(TYPE))} if column.name == TYPE else {"Reason": of_t(column.name)}
    key = (given.parts, given.values)
    if (number := session.staged(key)) is None:
        records: list[tuple[Any, ...]] = []
        for values in given.values:
            pairs = zip(columns, values, strict=True)
            records += product(*(_to_send(session, c, [v]) if isinstance(v, str) else [v] for c, v in pairs))
        if not records:
            return NEVER
        number = session.stage(key, dict(zip(own, zip(*records, strict=True), strict=True)))
    return _is_staged(session, number, own)


def _to_send(session: Session, column: Column, names: Sequence[str]) -> Sequence[str]:
    if not session.folds_names and (together := "".join(names)) != together.lower():
        # An engine may lower a letter otherwise than Python does, so it folds the name as given too.
        names = [*names, *map(fold, names)]
    return session.holdable(column, list(dict.fromkeys(names)))


def _is_staged(session: Session, number: int, own: dict[str, str]) -> str:
    same = " AND ".join(f'n."{name}" = {value}' for name, value in own.items())
    return f'EXISTS (SELECT 1 FROM {session.names_table} AS n WHERE n."List" = {number} AND {same})'
