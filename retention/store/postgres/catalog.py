from retention.store.rows import Finding, Level, TableSize
from retention.store.sql.catalog import Catalog

# The first that can end an idle session, which is how a silent worker loses the table's lock.
OLDEST_VERSION = 14


class PostgresCatalog(Catalog):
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

    def may(self, action: str, table: str) -> bool:
        test = "has_table_privilege" if action == "DELETE" else "has_any_column_privilege"
        writable = "true" if action == "SELECT" else "NOT current_setting('transaction_read_only')::boolean"
        return self.link.run(
            f"SELECT {test}(t.oid, '{action}') AND has_schema_privilege(t.relnamespace, 'USAGE') AND {writable}"
            f" FROM pg_class AS t WHERE {self._in_schema} AND t.relname = '{table}'"
        ) == [(True,)]

    def statistics(self, table: str) -> TableSize | None:
        # n_live_tup follows each delete, where reltuples waits for the next vacuum.
        found = self.link.run(
            "SELECT coalesce(nullif(pg_stat_get_live_tuples(t.oid), 0), t.reltuples::bigint),"
            f" pg_total_relation_size(t.oid) FROM pg_class AS t WHERE {self._in_schema} AND t.relname = '{table}'"
        )
        return TableSize(*found[0]) if found else None

    def engine_findings(self) -> list[Finding]:
        number = int(self.link.run("SHOW server_version_num")[0][0])
        version = Finding("version", Level.OK, f"PostgreSQL {number // 10_000}.{number % 10_000}.")
        if number // 10_000 < OLDEST_VERSION:
            version = Finding(
                "version", Level.ERROR, version.message, f"Use PostgreSQL {OLDEST_VERSION} or later."
            )
        return [version, Finding("isolation", Level.OK, "Reads and writes do not block each other.")]
