"""How `Queue` reaches its database, on each engine."""

import sqlite3
from collections import deque
from contextlib import ExitStack, contextmanager

from retention.store.addresses import POSTGRES, SQLITE, parse_address


class QueueDatabase:
    def __init__(self, url, schema="chokaq"):
        self._idle = None
        self.url, self.schema = url, schema
        self.database = parse_address(url)
        self.dialect = {SQLITE: "sqlite", POSTGRES: "postgres"}.get(self.database["ENGINE"], "tsql")

    @property
    def is_babelfish(self):
        return self.dialect == "tsql" and "Babelfish" in self.execute("SELECT @@VERSION")[0][0]

    @contextmanager
    def uncommitted(self, sql, *values):
        """Runs a statement, and commits it when the block ends."""
        with self._transaction() as cursor:
            self._run(cursor, sql, values)
            yield

    def execute(self, sql, *values):
        """One statement, with ? for values. Returns its rows."""
        with self._connection() as connection:
            return self._run(connection.cursor(), sql, values)

    def connect(self):
        """The driver's own connection, in autocommit."""
        if self.dialect == "sqlite":
            connection = sqlite3.connect(self.database["NAME"], timeout=60, isolation_level=None)
            connection.execute("PRAGMA synchronous = OFF")
            return connection
        if self.dialect == "postgres":
            import psycopg

            return psycopg.connect(self.url, autocommit=True)
        from mssql.base import DatabaseWrapper

        connection = DatabaseWrapper(self.database, "queue").get_new_connection(self.database)
        connection.autocommit = True
        return connection

    @contextmanager
    def reusing_connections(self):
        """For a server that is slow to log in to."""
        self._idle = deque()
        try:
            yield self
        finally:
            idle, self._idle = self._idle, None
            for connection in idle:
                connection.close()

    @contextmanager
    def _connection(self):
        with ExitStack() as stack:
            try:
                connection = (self._idle or deque()).pop()
            except IndexError:
                connection = self.connect()
            stack.callback(connection.close)
            yield connection
            if self._idle is not None:
                stack.pop_all()
                self._idle.append(connection)

    @contextmanager
    def _transaction(self):
        with self._connection() as connection:
            cursor = connection.cursor()
            cursor.execute("BEGIN IMMEDIATE" if self.dialect == "sqlite" else "BEGIN TRANSACTION")
            yield cursor
            cursor.execute("COMMIT")

    def _run(self, cursor, sql, values=()):
        if values:
            cursor.execute(sql.replace("?", "%s") if self.dialect == "postgres" else sql, tuple(values))
        else:
            cursor.execute(sql)
        rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else []
        # SQL Server may not reach the later statements of a script, or their errors, until asked.
        while self.dialect == "tsql" and cursor.nextset():
            pass
        return rows
