import fcntl
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from django.utils.translation import gettext as _

from retention.store.errors import RowsLocked, StoreReadOnly
from retention.store.rows import Row, WholeRow
from retention.store.sql.link import LOCK_WAIT_SECONDS, Parameters
from retention.store.sql.lookups import locate
from retention.store.sql.writer import Writer
from retention.store.sqlite.link import SqliteLink


class SqliteWriter(Writer):
    """The table's lock is a lock on a file beside the database, which ends with its process."""

    link: SqliteLink

    @property
    def _lock_path(self) -> Path:
        return Path(f"{self.link.path}.{self.table}.lock")

    def _acquire(self, lease_seconds: int) -> None:
        try:
            self._file = self._lock_path.open("a+")
        except OSError as error:
            problem = _("The lock file %(path)s cannot be written: %(cause)s.")
            raise StoreReadOnly(problem % {"path": self._lock_path, "cause": error.strerror}) from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with self._file:
                self._file.seek(0)
                raise self.busy(self._file.read(100)) from None
        # The name is a courtesy, and a full disk is just when rows need deleting.
        with suppress(OSError):
            os.ftruncate(self._file.fileno(), 0)
            os.write(self._file.fileno(), f"process {os.getpid()}".encode())

    def _release(self) -> None:
        self._file.close()

    def _delete_range(self, parameters: Parameters, condition: str, size: int) -> None:
        self._delete(parameters, f"{self.layout.name} AS t WHERE {condition}", size)

    def _delete_rows(self, parameters: Parameters, condition: str, rows: Sequence[Row]) -> None:
        source = self.link.by_key(self.table.spec.name, self.layout.listed_versions(parameters, rows))
        self._delete(parameters, f"{source} ON {self.layout.same_version} WHERE {condition}", len(rows))

    def _delete(self, parameters: Parameters, source: str, size: int) -> None:
        key = ", ".join(f'"{name}"' for name in self.table.spec.key)
        of_t = ", ".join(f't."{name}"' for name in self.table.spec.key)
        with self._transaction():
            chosen = f"SELECT {of_t} FROM {source} LIMIT {size + 1}"
            sql = f'DELETE FROM {self.layout.name} WHERE ({key}) IN ({chosen}) RETURNING "Queue"'
            gone = self.link.run(sql, parameters)
            if len(gone) != size:
                raise self.mismatch()
            self._count((queue for (queue,) in gone), -1)

    def _locked_keys(self, keys: Sequence[str]) -> set[str]:
        # SQLite has one write lock, so every row is locked or none is.
        self.link.run("PRAGMA busy_timeout = 0")
        try:
            with self._transaction():
                return set()
        except RowsLocked:
            return set(keys)
        finally:
            self.link.run(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")

    def _restore(self, rows: Sequence[WholeRow]) -> None:
        spec = self.table.spec
        with self._transaction():
            if locate(self.link, [whole.row.key for whole in rows]):
                raise self.already_there()
            self.link.insert(
                spec.name, spec.columns, [[r.values[c.name] for c in spec.columns] for r in rows]
            )
            self._count((whole.row.queue for whole in rows), 1)

    def _count(self, queues: Iterable[str], sign: int) -> None:
        if not (counter := self.table.spec.counter):
            return
        changes = [(queue, sign * rows) for queue, rows in Counter(queues).items()]
        row = self.counter_of("?1")
        if sign > 0:
            self.link.run_many(
                f'INSERT INTO {self.counters} ("Queue", "SucceededTotal", "FailedTotal", "RetriedTotal")'
                f" VALUES ({row}, 0, 0, 0) ON CONFLICT DO NOTHING",
                [(queue,) for queue, _change in changes],
            )
        self.link.run_many(
            f'UPDATE {self.counters} SET "{counter}" = max(0, "{counter}" + ?2),'
            f' "LastActivityUtc" = {self.link.clock} WHERE "Queue" = {row}',
            changes,
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.link.run("BEGIN IMMEDIATE")
        try:
            # Once the file is removed, another process can lock a new one of the same name.
            if os.fstat(self._file.fileno()).st_nlink == 0:
                raise self.lock_lost()
            yield
            self.link.run("COMMIT")
        finally:
            self.link.roll_back()
