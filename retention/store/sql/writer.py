"""What the dialects' TableWriters have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from django.utils.translation import gettext as _

from retention.store.chokaq import COUNTERS, QUEUE
from retention.store.errors import (
    Constrained,
    LockLost,
    Mismatch,
    RowsLocked,
    RowsReferenced,
    StoreMisshapen,
    StoreReadOnly,
    TableBusy,
)
from retention.store.filters import Selection
from retention.store.interface import MAX_BATCH_SIZE
from retention.store.rows import Range, Row, WholeRow
from retention.store.sql.catalog import Catalog, OnDelete, additions, chains, refers
from retention.store.sql.clauses import END, Clauses, version_in_words, where
from retention.store.sql.session import Parameters
from retention.store.tables import Table


class Writer(ABC):
    def __init__(self, catalog: Catalog, table: Table) -> None:
        self.session, self.catalog, self.table = catalog.session, catalog, table
        self.clauses = Clauses(self.session, table)
        self.counters = self.session.table(COUNTERS.name)
        self._held = False

    def acquire(self, lease_seconds: int) -> None:
        # Servers let a session take its own lock again.
        if self.table in self.session.locked_tables:
            raise self.busy("this session")
        self._acquire(lease_seconds)
        self.session.locked_tables.add(self.table)
        self._held = True

    def release(self) -> None:
        self._held = False
        self.session.locked_tables.remove(self.table)
        self._release()

    def delete_range(self, selection: Selection, span: Range) -> None:
        parameters, condition = self._begin(selection, span.size)
        condition += f" AND {self.clauses.within(parameters, span)}"
        with self._naming_references():
            self._delete_range(parameters, condition, span.size, versions=())

    def delete_stretch(self, selection: Selection, rows: Sequence[Row]) -> None:
        versions = sorted(map(version_in_words, rows))
        if not rows or "".join(versions).count(END) != len(rows):
            self.delete_rows(selection, rows)
            return
        parameters, condition = self._begin(selection, len(rows))
        condition += f" AND {self.clauses.stretch(parameters, rows)}"
        with self._naming_references():
            self._delete_range(parameters, condition, len(rows), versions)

    def delete_rows(self, selection: Selection, rows: Sequence[Row]) -> None:
        if rows:
            parameters, condition = self._begin(selection, len(rows))
            with self._naming_references():
                self._delete_rows(parameters, condition, rows)

    def locked_keys(self, rows: Sequence[Row]) -> set[str]:
        return self._locked_keys([row.key for row in rows]) if rows else set()

    def referenced_keys(self, rows: Sequence[Row]) -> set[str]:
        clauses, session = self.clauses, self.session
        found: set[str] = set()
        for chain in chains(self.catalog, self.table) if rows else ():
            if chain[-1].on_delete is OnDelete.REFUSE:
                parameters = Parameters(session)
                source = clauses.found(parameters, [row.key for row in rows])
                sql = f"SELECT {clauses.key} FROM {source} WHERE {refers(chain)}"
                # The referring table is not ours, and we may be unable to read it.
                with suppress(StoreReadOnly, StoreMisshapen, RowsLocked):
                    found.update(key for (key,) in session.run(sql, parameters))
        return found

    def restore(self, rows: Sequence[WholeRow]) -> None:
        if not self.clauses.is_job_table:
            raise ValueError("Only jobs can be restored.")
        if rows:
            self._check(len(rows))
            self._restore(rows)

    def busy(self, holder: str) -> TableBusy:
        if holder:
            problem = _("Another worker holds the lock on %(table)s (%(holder)s).")
        else:
            problem = _("Another worker holds the lock on %(table)s.")
        return TableBusy(problem % {"table": self.table.spec.name, "holder": holder}, holder)

    def lock_lost(self) -> LockLost:
        return LockLost(
            _("This worker no longer holds the lock on %(table)s.") % {"table": self.table.spec.name}
        )

    def mismatch(self) -> Mismatch:
        problem = _("Rows of %(table)s changed since they were read, so none was deleted.")
        return Mismatch(problem % {"table": self.table.spec.name})

    def already_there(self) -> Mismatch:
        return Mismatch(_("One of these jobs is already in the job store, so none was restored."))

    def whole_rows(self, parameters: Parameters, rows: Sequence[WholeRow]) -> str:
        columns = self.table.spec.columns
        return self.session.records(
            parameters, columns, [[row.values[c.name] for row in rows] for c in columns]
        )

    @contextmanager
    def _naming_references(self) -> Iterator[None]:
        try:
            yield
        except Constrained:
            added = additions(self.catalog, self.table)
            if not (tables := added.references or added.cascades):
                raise
            problem = _("A foreign key of %(others)s refers to rows of %(table)s, so none was deleted.")
            names = {"others": ", ".join(tables), "table": self.table.spec.name}
            raise RowsReferenced(problem % names) from None

    def _begin(self, selection: Selection, size: int) -> tuple[Parameters, str]:
        if selection.table != self.table:
            raise ValueError(f"This is the lock on {self.table}, not on {selection.table}.")
        self._check(size)
        parameters = Parameters(self.session)
        return parameters, where(self.clauses, parameters, selection)

    def _check(self, size: int) -> None:
        if not 0 < size <= MAX_BATCH_SIZE:
            raise ValueError(f"A batch has 1 to {MAX_BATCH_SIZE} rows, not {size}.")
        if not self._held:
            raise self.lock_lost()

    def counter_of(self, queue: str) -> str:
        """The counters' row for a queue, where `=` does not fold: its own spelling, or else a like one."""
        name, fold = f'c."{QUEUE}"', self.session.fold
        same = f"SELECT {name} FROM {self.counters} AS c WHERE {name} = {queue}"
        alike = f"SELECT MIN({name}) FROM {self.counters} AS c WHERE {fold(name)} = {fold(queue)}"
        return f"COALESCE(({same}), ({alike}), {queue})"

    @abstractmethod
    def _acquire(self, lease_seconds: int) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...

    @abstractmethod
    def _delete_range(
        self, parameters: Parameters, condition: str, size: int, versions: Sequence[str]
    ) -> None:
        """Any `versions` are those that the deleted rows must have, sorted by code point."""

    @abstractmethod
    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def _locked_keys(self, keys: Sequence[str]) -> set[str]: ...

    @abstractmethod
    def _restore(self, rows: Sequence[WholeRow]) -> None: ...
