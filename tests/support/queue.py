"""Plays the queue. Its SQL is its own, so that a test never checks the product with the product.

Every call has a connection to itself, so threads may share one Queue. Times come back as stamps.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.support.factories import ROWS, new_id, whole_second
from tests.support.queue_database import QueueDatabase
from tests.support.queue_schema import COLUMNS, NAMES, statements

AGES = {"archive": "FinishedAtUtc", "dlq": "FailedAtUtc", "metrics": "BucketStartUtc", "hot": "CreatedAtUtc"}
COUNTERS = {"archive": "SucceededTotal", "dlq": "FailedTotal"}


def stamp(moment):
    return moment if isinstance(moment, str) else f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f}0"


def _now():
    return stamp(datetime.now(UTC))


class Queue(QueueDatabase):
    def __init__(self, url, schema="chokaq"):
        super().__init__(url, schema)
        self._referring = []

    def create(self):
        if self.dialect == "sqlite":
            self.execute("PRAGMA journal_mode = WAL")
        with self._connection() as connection:
            for statement in statements(self.dialect, self.schema, _now()):
                self._run(connection.cursor(), statement)
        return self

    def drop_tables(self):
        for table in [*reversed(self._referring), *COLUMNS, "Queues"]:
            self.execute(f"DROP TABLE IF EXISTS {self.name(table)}")

    def drop_index(self, table, suffix):
        index = f"IX_{self.schema}_{NAMES[table]}_{suffix}"
        target = f'"{index}" ON {self.name(table)}' if self.dialect == "tsql" else self.name(index)
        self.execute(f"DROP INDEX {target}")

    def add_column(self, table, name="Tenant"):
        """A column of the team's own."""
        self.execute(f'ALTER TABLE {self.name(table)} ADD "{name}" varchar(50) NULL')

    def refer_to(self, table, ids=(), *, on_delete="NO ACTION", name="Notes"):
        """A table of the team's own, with a row for each id. Returns the name that the product gives it."""
        self.execute(
            f'CREATE TABLE {self.name(name)} ("Id" varchar(50) NOT NULL PRIMARY KEY, "JobId" varchar(50) NULL'
            f' REFERENCES {self.name(table)} ("Id") ON DELETE {on_delete})'
        )
        self._referring.append(name)
        for id in ids:
            self.execute(f"INSERT INTO {self.name(name)} VALUES (?, ?)", id, id)
        listed = name.lower() if self.is_babelfish else name
        return listed if self.dialect == "sqlite" else f"{self.schema}.{listed}"

    def name(self, table):
        """A table's name in this dialect's SQL, from "dlq" or from "StatsSummary"."""
        quoted = f'"{NAMES.get(table, table)}"'
        return quoted if self.dialect == "sqlite" else f'"{self.schema}".{quoted}'

    def add(
        self,
        table,
        count=1,
        *,
        queue="mail",
        type="SendMail",
        age=timedelta(days=60),
        at=None,
        step=None,
        reason=0,
        id=None,
        **columns,
    ):
        """Rows share one time, or each is `step` later than the last. Metric buckets are a second apart.

        `at` is a datetime or a stamp. Columns are named as in the table, or in snake case (error_details=).
        """
        start = at or datetime.now(UTC) - age
        if table == "metrics":
            step = step or timedelta(seconds=1)
        if step and isinstance(start, str):
            start = datetime.fromisoformat(start[:26]).replace(tzinfo=UTC)
        # A factory call for each of 100,000 rows would be slow.
        template = ROWS[table](Queue=queue, type=type, reason=reason)
        times = [name for name, value in template.items() if name.endswith("Utc") and value]
        given, rows = self._by_column(table, columns), []
        for number in range(count):
            when = stamp(start + step * number if step else start)
            key = {"BucketStartUtc": whole_second(when)} if table == "metrics" else {"Id": id or new_id()}
            rows.append(template | dict.fromkeys(times, when) | key | given)
        with self._transaction() as cursor:
            self._insert(cursor, table, rows)
        return [self._key(table, row) for row in rows]

    def ids(self, table):
        if table == "metrics":
            return set(self.rows(table))
        return {key for (key,) in self.execute(f'SELECT "Id" FROM {self.name(table)}')}

    def rows(self, table):
        with self._connection() as connection:
            return {self._key(table, row): row for row in self._select(connection.cursor(), table)}

    def count(self, table):
        return self.execute(f"SELECT COUNT(*) FROM {self.name(table)}")[0][0]

    def counters(self):
        found = self.execute(
            f'SELECT "Queue", "SucceededTotal", "FailedTotal" FROM {self.name("StatsSummary")}'
        )
        # The queue's own script seeds an empty "default".
        return {name: (good, bad) for name, good, bad in found if (name, good, bad) != ("default", 0, 0)}

    def edit(self, id, **columns):
        """As the queue's dashboard does to a DLQ row: no time changes."""
        changes = self._by_column("dlq", columns or {"payload": '{"edited": true}'})
        assignments = ", ".join(f'"{name}" = ?' for name in changes)
        self.execute(f'UPDATE {self.name("dlq")} SET {assignments} WHERE "Id" = ?', *changes.values(), id)

    def requeue(self, id):
        """DLQ to JobsHot. Returns whether the row was there."""
        return self._move(id, "dlq", "hot")

    def fail_again(self, id):
        """JobsHot to DLQ, requeueing the job first if need be. Only FailedAtUtc differs afterwards."""
        self.requeue(id)
        return self._move(id, "hot", "dlq")

    def finish(self, id):
        """JobsHot to the archive."""
        return self._move(id, "hot", "archive")

    def remove(self, table, id):
        with self._transaction() as cursor:
            return self._take(cursor, table, id) is not None

    def locking(self, table, id):
        """An open transaction that has written this row. On SQLite that locks every row."""
        condition, values = self._where(table, id)
        column = "CompletedCount" if table == "metrics" else "AttemptCount"
        return self.uncommitted(
            f'UPDATE {self.name(table)} SET "{column}" = "{column}" WHERE {condition}', *values
        )

    def _by_column(self, table, columns):
        known = {name.lower(): name for name in COLUMNS[NAMES[table]]}
        return {
            known[name.replace("_", "").lower()]: stamp(value) if isinstance(value, datetime) else value
            for name, value in columns.items()
        }

    def _key(self, table, row):
        """A metric bucket's is the text that the product uses too, so that tests can compare them."""
        if table != "metrics":
            return row["Id"]
        return f"{row['BucketStartUtc']}|{row['Outcome']}|{row['FailureReason']}|{row['Queue']}"

    def _where(self, table, key):
        if table != "metrics":
            return '"Id" = ?', [key]
        return '"BucketStartUtc" = ? AND "Outcome" = ? AND "FailureReason" = ? AND "Queue" = ?', key.split(
            "|", 3
        )

    def _select(self, cursor, table, rest="", values=()):
        kinds = COLUMNS[NAMES[table]]
        as_text = {
            "sqlite": "{}",
            "postgres": "to_char({}, 'YYYY-MM-DD HH24:MI:SS.US') || '0'",
            "tsql": "CAST(CAST({} AS datetime2(7)) AS varchar(27))",
        }[self.dialect]
        times = [name for name, kind in kinds.items() if kind.rstrip("?") in ("time", "second")]
        columns = ", ".join((as_text if name in times else "{}").format(f'"{name}"') for name in kinds)
        found = self._run(cursor, f"SELECT {columns} FROM {self.name(table)} {rest}", values)
        rows = [dict(zip(kinds, row, strict=True)) for row in found]
        for row in rows if self.dialect == "tsql" else ():
            # Babelfish leaves out trailing zeros.
            row.update({n: f"{row[n][:19]}.{row[n][20:]:0<7}" for n in times if row[n]})
        return rows

    def _insert(self, cursor, table, rows):
        if not rows:
            return
        names = list(rows[0])
        target = "{} ({})".format(self.name(table), ", ".join(f'"{name}"' for name in names))
        if self.dialect == "postgres":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row([row[name] for name in names])
        else:
            for start in range(0, len(rows), 100):
                some = rows[start : start + 100]
                marks = ", ".join(
                    "({})".format(", ".join("NULL" if row[n] is None else "?" for n in names)) for row in some
                )
                values = [row[name] for row in some for name in names if row[name] is not None]
                self._run(cursor, f"INSERT INTO {target} VALUES {marks}", values)
        for queue, added in Counter(row["Queue"] for row in rows).items():
            self._count(cursor, table, queue, added)

    def _take(self, cursor, table, key):
        condition, values = self._where(table, key)
        lock = {"postgres": f"WHERE {condition} FOR UPDATE", "tsql": f"WITH (UPDLOCK) WHERE {condition}"}
        for row in self._select(cursor, table, lock.get(self.dialect, f"WHERE {condition}"), values):
            self._run(cursor, f"DELETE FROM {self.name(table)} WHERE {condition}", values)
            self._count(cursor, table, row["Queue"], -1)
            return row
        return None

    def _move(self, key, source, target):
        with self._transaction() as cursor:
            if (old := self._take(cursor, source, key)) is None:
                return False
            new = ROWS[target](Id=key, Queue=old["Queue"], Type=old["Type"], at=_now())
            kept = ("Payload", "Tags", "CreatedBy", "LastModifiedBy", "CreatedAtUtc")
            due = {"ScheduledAtUtc": _now()} if target == "hot" else {}
            self._insert(cursor, target, [new | {name: old[name] for name in kept} | due])
            return True

    def _count(self, cursor, table, queue, change):
        if not (column := COUNTERS.get(table)):
            return
        counters = self.name("StatsSummary")
        # As on SQL Server, "Mail " counts towards "mail".
        known = [name for (name,) in self._run(cursor, f'SELECT "Queue" FROM {counters}')]
        alike = [name for name in known if name.rstrip(" ").lower() == queue.rstrip(" ").lower()]
        if not alike:
            race = " ON CONFLICT DO NOTHING" if self.dialect == "postgres" else ""
            self._run(cursor, f"INSERT INTO {counters} VALUES (?, 0, 0, 0, NULL){race}", [queue])
        self._run(
            cursor,
            f'UPDATE {counters} SET "{column}" = "{column}" + {change} WHERE "Queue" = ?',
            [alike[0] if alike else queue],
        )
