"""A Selection as a WHERE clause. Reads and deletes share it, so they cannot disagree."""

from collections.abc import Iterable
from itertools import chain

from retention.store.filters import Filter, Selection, fold
from retention.store.sql.layout import Layout, of_t
from retention.store.sql.link import MOMENT, Parameters
from retention.store.stamps import to_stamp

# SQL Server takes 2,100 parameters in all. The rest is room for the times of the holds.
MAX_INLINE_NAMES = 1000
ALWAYS, NEVER = "1 = 1", "1 = 0"


def where(layout: Layout, parameters: Parameters, selection: Selection) -> str:
    conditions = _bounds(layout, parameters, selection.filter)
    if selection.cutoff is not None:
        conditions.append(f"{layout.age} < {parameters.bind(selection.cutoff, MOMENT)}")
    folded = _names(layout, parameters, selection.filter)
    for kept in _merged(selection.excluding):
        parts = _bounds(layout, parameters, kept) + _names(layout, parameters, kept)
        # No column that a filter reads is nullable, so NOT is never unknown.
        folded.append(f"NOT ({' AND '.join(parts) or ALWAYS})")
    if folded:
        conditions.append(layout.link.residual(" AND ".join(folded)))
    return " AND ".join(conditions) or ALWAYS


def _merged(filters: Iterable[Filter]) -> list[Filter]:
    """Filters that only list queues, or only ids, become one list each: one test a row instead of many."""
    queues, ids, rest = [], [], []
    for one in filters:
        if one.queues and one == Filter(queues=one.queues):
            queues.append(one.queues)
        elif one.ids and one == Filter(ids=one.ids):
            ids.append(one.ids)
        else:
            rest.append(one)
    lists = [Filter(queues=tuple(chain(*queues))), Filter(ids=tuple(chain(*ids)))]
    return [one for one in lists if one.queues or one.ids] + rest


def _bounds(layout: Layout, parameters: Parameters, given: Filter) -> list[str]:
    conditions = []
    if given.failure_reasons:
        numbers = ", ".join(f"{number:d}" for number in given.failure_reasons)
        conditions.append(f"{of_t(layout.spec.reason)} IN ({numbers})" if layout.spec.reason else NEVER)
    if given.after is not None:
        conditions.append(f"{layout.age} >= {parameters.bind(to_stamp(given.after), MOMENT)}")
    if given.before is not None:
        conditions.append(f"{layout.age} < {parameters.bind(to_stamp(given.before), MOMENT)}")
    return conditions


def _names(layout: Layout, parameters: Parameters, given: Filter) -> list[str]:
    parts = (("Queue", given.queues), ("Type", given.types), ("Id", given.ids))
    return [_among(layout, parameters, name, names) for name, names in parts if names]


def _among(layout: Layout, parameters: Parameters, column_name: str, names: tuple[str, ...]) -> str:
    link, column = layout.link, layout.columns.get(column_name)
    if column is None:
        return NEVER
    folded = link.fold(of_t(column.name))
    if (number := link.staged(column, names)) is None:
        # An engine may lower a letter otherwise than Python does, so it folds the name as given too.
        given = names if link.folds_names else chain(names, map(fold, names))
        spellings = link.holdable(column, list(dict.fromkeys(given)))
        if not spellings:
            return NEVER
        if len(parameters.values) + len(spellings) <= MAX_INLINE_NAMES:
            return f"{folded} IN ({', '.join(link.fold(parameters.bind(n, column)) for n in spellings)})"
        number = link.stage(column, names, spellings)
    return f'EXISTS (SELECT 1 FROM {link.names_table} AS n WHERE n."List" = {number} AND n."Name" = {folded})'
