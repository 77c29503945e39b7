"""What a team has added to the queue's tables: columns of its own, and foreign keys that point at them."""

from collections.abc import Iterator

from retention.store.rows import Additions
from retention.store.sql.catalog import Catalog, ForeignKey, OnDelete
from retention.store.sql.link import quote
from retention.store.tables import Table

# Stands for a name. It is stored and compared like one, so it is the same in every language.
HIDDEN_TABLE = "(a table hidden from this login)"

# From one of the queue's tables outwards. Every key but the last one cascades.
Chain = tuple[ForeignKey, ...]


def additions(catalog: Catalog, table: Table) -> Additions:
    # Babelfish lists names in lower case.
    known = {column.name.lower() for column in table.spec.columns}
    columns = [name for name in catalog.stored_columns(table.spec.name) if name.lower() not in known]
    keys = [chain[-1] for chain in chains(catalog, table)]
    cascades = {key.name for key in keys if key.on_delete is not OnDelete.REFUSE}
    references = {key.name for key in keys if key.on_delete is OnDelete.REFUSE}
    if not keys and catalog.hides_foreign_keys(table.spec.name):
        # What that key does is hidden too, so assume the worse.
        cascades.add(HIDDEN_TABLE)
    return Additions(tuple(sorted(columns)), tuple(sorted(cascades)), tuple(sorted(references)))


def chains(catalog: Catalog, table: Table) -> Iterator[Chain]:
    """Every foreign key that a delete here would meet, with the cascades that lead to it."""

    def onwards(name: str, before: Chain) -> Iterator[Chain]:
        for key in catalog.foreign_keys_to(name):
            if key not in before:
                yield (*before, key)
                if key.on_delete is OnDelete.DELETE:
                    yield from onwards(key.table, (*before, key))

    return onwards(catalog.link.table(table.spec.name), ())


def refers(chain: Chain, alias: str = "t") -> str:
    """The condition that the chain's last table has a row that depends on the row of `alias`."""
    key, rest, inner = chain[0], chain[1:], f"r{len(chain)}"
    conditions = [f"{inner}.{quote(own)} = {alias}.{quote(target)}" for own, target in key.columns]
    if rest:
        conditions.append(refers(rest, inner))
    return f"EXISTS (SELECT 1 FROM {key.table} AS {inner} WHERE {' AND '.join(conditions)})"
