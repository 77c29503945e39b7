"""Whether listed rows are still as they were, without fetching them."""

from collections.abc import Sequence

from retention.store.rows import Row
from retention.store.sql.layout import Layout
from retention.store.sql.link import Link, Parameters
from retention.store.tables import Table


class VersionReads:
    link: Link

    def size_if_unchanged(self, table: Table, rows: Sequence[Row]) -> int | None:
        if not rows:
            return 0
        layout, parameters = Layout(self.link, table), Parameters(self.link)
        source = self.link.by_key(layout.spec.name, layout.listed_versions(parameters, rows))
        sql = f"SELECT COUNT(*), SUM(CAST({layout.size} AS bigint)) FROM {source} ON {layout.same_version}"
        found, size = self.link.read(sql, parameters)[0]
        return int(size) if found == len(rows) else None
