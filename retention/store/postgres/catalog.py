from collections.abc import Sequence

from django.utils.translation import gettext as _

from retention.store.rows import Finding, Level, TableSize
from retention.store.sql.catalog import Catalog
from retention.store.sql.link import NAME, Parameters

# The first that can end an idle session, which is how a silent worker loses the table's lock.
OLDEST_VERSION = 14


class PostgresCatalog(Catalog):
    locks_need_update = True

    @property
    def _in_schema(self) -> str:
        return (
            f"t.relnamespace = (SELECT n.oid FROM pg_namespace AS n WHERE n.nspname = '{self.link.schema}')"
        )

    def index_columns(self) -> list[tuple[str, str, str]]:
        return self.link.run(
            "SELECT t.relname, i.indexrelid::text, a.attname FROM pg_class AS t"
            " JOIN pg_index AS i ON i.indrelid = t.oid AND i.indisvalid AND i.indpred IS NULL"
            " CROSS JOIN unnest(i.indkey) WITH ORDINALITY AS k (attnum, place)"
            " LEFT JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum = k.attnum"
            f" WHERE {self._in_schema} AND k.place <= i.indnkeyatts ORDER BY k.place"
        )

    def columns(self) -> list[tuple[str, str]]:
        return self.link.run(
            "SELECT t.relname, a.attname FROM pg_class AS t JOIN pg_attribute AS a ON a.attrelid = t.oid"
            f" WHERE {self._in_schema} AND t.relkind IN ('r', 'p') AND a.attnum > 0 AND NOT a.attisdropped"
        )

    def stored_columns(self, table: str) -> list[str]:
        found = self.link.run(
            f"SELECT a.attname FROM pg_attribute AS a WHERE a.attrelid = (SELECT t.oid {self._of(table)})"
            " AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''"
        )
        return [name for (name,) in found]

    def foreign_key_columns(self, table: str) -> list[tuple[int, str, str, str, str, str]]:
        # By name, since a cast to regclass needs a right on the table's schema.
        named = """concat('"', replace(tn.nspname, '"', '""'), '"."', replace(t.relname, '"', '""'), '"')"""
        parameters = Parameters(self.link)
        return self.link.run(
            "SELECT f.oid, rn.nspname, r.relname,"
            " CASE WHEN f.confdeltype = 'c' THEN 'delete' WHEN f.confdeltype IN ('n', 'd') THEN 'alter'"
            " ELSE 'refuse' END, own.attname, target.attname FROM pg_constraint AS f"
            " JOIN pg_class AS t ON t.oid = f.confrelid JOIN pg_namespace AS tn ON tn.oid = t.relnamespace"
            " JOIN pg_class AS r ON r.oid = f.conrelid JOIN pg_namespace AS rn ON rn.oid = r.relnamespace"
            " CROSS JOIN unnest(f.conkey, f.confkey) AS k (own, target)"
            " JOIN pg_attribute AS own ON own.attrelid = r.oid AND own.attnum = k.own"
            " JOIN pg_attribute AS target ON target.attrelid = t.oid AND target.attnum = k.target"
            f" WHERE f.contype = 'f' AND f.conparentid = 0 AND {named} = {parameters.bind(table, NAME)}"
            " ORDER BY k.own",
            parameters,
        )

    def may(self, action: str, table: str, columns: Sequence[str] = ()) -> bool:
        tests = [f"has_column_privilege(t.oid, '{column}', '{action}')" for column in columns]
        tests = tests or [f"has_table_privilege(t.oid, '{action}')"]
        tests.append("has_schema_privilege(t.relnamespace, 'USAGE')")
        if action != "SELECT":
            tests.append("NOT current_setting('transaction_read_only')::boolean")
        return self.link.run(f"SELECT {' AND '.join(tests)} {self._of(table)}") == [(True,)]

    def statistics(self, table: str) -> TableSize | None:
        # The count of live rows follows each delete, where reltuples waits for the next vacuum.
        rows = "coalesce(nullif(pg_stat_get_live_tuples(t.oid), 0), t.reltuples::bigint)"
        found = self.link.run(f"SELECT {rows}, pg_total_relation_size(t.oid) {self._of(table)}")
        return TableSize(*found[0]) if found else None

    def engine_findings(self) -> list[Finding]:
        number = int(self.link.run("SHOW server_version_num")[0][0])
        version = Finding("version", Level.OK, f"PostgreSQL {number // 10_000}.{number % 10_000}.")
        if number // 10_000 < OLDEST_VERSION:
            version = Finding("version", Level.ERROR, version.message, _("Use PostgreSQL 14 or later."))
        return [version, Finding("isolation", Level.OK, _("Reads and writes do not block each other."))]

    def _of(self, table: str) -> str:
        return f"FROM pg_class AS t WHERE {self._in_schema} AND t.relname = '{table}'"
