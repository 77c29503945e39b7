"""Merging filters of one shape, so that a row meets a few tests however many policies or holds there are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from retention.store.filters import Filter, fold

_PARTS = ("queues", "types", "failure_reasons")
# Up to this many combinations are as quickly tested one by one.
_FEW = 4


class Combinations(NamedTuple):
    """The rows that have any one of these combinations of values, with exceptions as a Filter has them."""

    parts: tuple[str, ...]  # two or three of a Filter's, in its order
    values: tuple[tuple[Any, ...], ...]
    unless: tuple[Filter, ...]


def merged(filters: tuple[Filter, ...]) -> tuple[Filter | Combinations, ...]:
    """A row matches one of these exactly if it matches one of those."""
    # A run repeats the same few for every batch. Only a count has ids, and they are too many to keep.
    has_ids = any(each.ids for one in filters for each in (one, *one.unless))
    return _merge(filters) if has_ids else _merge_once(filters)


def _merge(filters: tuple[Filter, ...]) -> tuple[Filter | Combinations, ...]:
    lists: dict[str, list[Any]] = defaultdict(list)
    shapes: dict[tuple[str, ...], dict[tuple[Any, ...], Filter]] = defaultdict(dict)
    rest: list[Filter | Combinations] = []
    for one in dict.fromkeys(filters):
        parts = _parts_of(one)
        if len(parts) == 1 and one == _only(one, parts):
            lists[parts[0]] += getattr(one, parts[0])
        # A row has at most one of a shape's combinations, so it meets no other one's exceptions.
        elif _is_one_kind(one) and (kind := _folded(_values_of(one))) not in shapes[parts]:
            shapes[parts][kind] = one
        else:
            rest.append(one)
    as_lists = (_listing(part, values) for part, values in lists.items())
    by_shape = (_as_one(parts, list(alike.values())) for parts, alike in shapes.items())
    return (*as_lists, *chain(*by_shape), *rest)


_merge_once = lru_cache(16)(_merge)


def _as_one(parts: tuple[str, ...], alike: list[Filter]) -> Iterable[Filter | Combinations]:
    if len(alike) <= _FEW:
        return alike
    values = tuple(map(_values_of, alike))
    unless = tuple(
        replace(exception, **{part: getattr(one, part) for part in parts})
        for one in alike
        for exception in one.unless
    )
    if len(parts) == 1:
        return [replace(_listing(parts[0], chain(*values)), unless=unless)]
    return [Combinations(parts, values, unless)]


def _is_one_kind(one: Filter) -> bool:
    """As a policy's conditions are: one value in each part, and exceptions only about the other parts."""
    parts = _parts_of(one)
    return (
        bool(parts)
        and replace(one, unless=()) == _only(one, _PARTS)
        and all(len(getattr(one, part)) == 1 for part in parts)
        and not any(getattr(exception, part) for exception in one.unless for part in parts)
    )


def _parts_of(one: Filter) -> tuple[str, ...]:
    return tuple(part for part in (*_PARTS, "ids") if getattr(one, part))


def _only(one: Filter, parts: Iterable[str]) -> Filter:
    return Filter(**{part: getattr(one, part) for part in parts})


def _listing(part: str, values: Iterable[Any]) -> Filter:
    given: dict[str, Any] = {part: tuple(values)}
    return Filter(**given)


def _values_of(one: Filter) -> tuple[Any, ...]:
    return (*one.queues, *one.types, *one.failure_reasons)


def _folded(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(fold(value) if isinstance(value, str) else value for value in values)
