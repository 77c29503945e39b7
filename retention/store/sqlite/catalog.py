import os
import sqlite3
from collections.abc import Sequence

from django.utils.translation import gettext as _

from retention.store.rows import Finding, Level, TableSize
from retention.store.sql.catalog import Catalog
from retention.store.sql.link import NAME, Parameters
from retention.store.sqlite.link import SqliteLink

# The first with DELETE ... RETURNING.
OLDEST_VERSION = (3, 35)


class SqliteCatalog(Catalog):
    link: SqliteLink
    has_logins = False

    def index_columns(self) -> list[tuple[str, str, str]]:
        return self.link.run(
            "SELECT t.name, i.name, c.name FROM sqlite_master AS t, pragma_index_list(t.name) AS i,"
            " pragma_index_info(i.name) AS c WHERE t.type = 'table' AND NOT i.partial ORDER BY c.seqno"
        )

    def columns(self) -> list[tuple[str, str]]:
        return self.link.run(
            "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
            " WHERE t.type = 'table'"
        )

    def stored_columns(self, table: str) -> list[str]:
        # This list leaves out generated columns.
        return [name for (name,) in self.link.run(f"SELECT c.name FROM pragma_table_info('{table}') AS c")]

    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        parameters = Parameters(self.link)
        return self.link.run(
            "SELECT f.id, '', r.name, CASE WHEN f.on_delete = 'CASCADE' THEN 'delete'"
            """ WHEN f.on_delete LIKE 'SET %' THEN 'alter' ELSE 'refuse' END, f."from", COALESCE(f."to","""
            ' (SELECT c.name FROM pragma_table_info(f."table") AS c WHERE c.pk = f.seq + 1))'
            " FROM sqlite_master AS r, pragma_foreign_key_list(r.name) AS f WHERE r.type = 'table'"
            f""" AND '"' || replace(f."table", '"', '""') || '"' = {parameters.bind(table, NAME)}"""
            " COLLATE NOCASE ORDER BY f.seq",
            parameters,
        )

    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        path = self.link.path
        return action == "SELECT" or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))

    def statistics(self, table: str) -> TableSize | None:
        """SQLite keeps no count of rows, and can weigh a table only where it was built with dbstat."""
        if not self.link.run("SELECT sqlite_compileoption_used('ENABLE_DBSTAT_VTAB')")[0][0]:
            return None
        size = self.link.run(
            "SELECT SUM(s.pgsize) FROM sqlite_master AS m CROSS JOIN dbstat('main', 1) AS s"
            f" ON s.name = m.name WHERE m.tbl_name = '{table}'"
        )
        return TableSize(0, size[0][0])

    def engine_findings(self) -> list[Finding]:
        version = Finding("version", Level.OK, f"SQLite {sqlite3.sqlite_version}.")
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            version = Finding(
                "version", Level.ERROR, version.message, _("Use a Python with SQLite 3.35 or later.")
            )
        if self.link.run("PRAGMA journal_mode")[0][0] == "wal":
            return [version, Finding("isolation", Level.OK, _("Reads and writes do not block each other."))]
        problem = _("Reads and writes block each other.")
        return [version, Finding("isolation", Level.WARNING, problem, "PRAGMA journal_mode = WAL;")]
