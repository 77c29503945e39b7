"""What a block of the index holds, and how it is packed."""

import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import orjson

from retention.causes.models import Block
from retention.store.filters import fold
from retention.store.rows import Row, Stamp


class Kind(NamedTuple):
    """The rows of a block that differ only in their id and time."""

    cause: str
    queue: str
    type: str
    reason: int | None
    rows: int
    first: Stamp
    last: Stamp


def fill(block: Block, rows: Sequence[Row], causes: Sequence[str]) -> Block:
    """`rows` are in the table's order, and there is at least one."""
    keys, times, queues, types, reasons, *_version = zip(*rows, strict=True)
    number_of: dict[tuple[Any, ...], int] = {}
    names = zip(causes, queues, types, reasons, strict=True)
    numbers = [number_of.setdefault(name, len(number_of)) for name in names]
    block.kinds = _packed(_tally(list(number_of), times, numbers))
    block.entries = _packed([keys, times, numbers])
    block.first_at, block.last_at, block.last_key, block.row_count = times[0], times[-1], keys[-1], len(keys)
    return block


def kinds_of(block: Block) -> list[Kind]:
    return list(map(Kind._make, _unpacked(block.kinds)))


def kinds_between(block: Block, cuts: Sequence[Stamp]) -> Iterator[Kind]:
    """The block's kinds, divided so that none has rows on both sides of one of these ascending times."""
    names = [kind[:4] for kind in _unpacked(block.kinds)]
    _keys, times, numbers = _unpacked(block.entries)
    for start, end in pairwise([0, *(bisect_left(times, cut) for cut in cuts), len(times)]):
        yield from map(Kind._make, _tally(names, times[start:end], numbers[start:end]))


def causes_by_row(block: Block, causes: Collection[str] = (), ids: Collection[str] = ()) -> dict[Row, str]:
    """In the table's order. Only the rows with one of `causes` and of the folded `ids`, if any are given."""
    kinds = [kind if not causes or kind.cause in causes else None for kind in kinds_of(block)]
    return {
        Row(key, at, kind.queue, kind.type, kind.reason): kind.cause
        for key, at, number in zip(*_unpacked(block.entries), strict=True)
        if (kind := kinds[number]) and (not ids or fold(key) in ids)
    }


def _tally(names: Sequence[Sequence[Any]], times: Sequence[Stamp], numbers: Sequence[int]) -> list[list[Any]]:
    """The fields of each kind, in the order of their first rows. A row's number is its place in `names`."""
    last = dict(zip(numbers, times, strict=True))
    first = dict(zip(reversed(numbers), reversed(times), strict=True))
    return [[*names[n], count, first[n], last[n]] for n, count in Counter(numbers).items()]


def _packed(value: object) -> bytes:
    return zlib.compress(orjson.dumps(value), 1)


def _unpacked(packed: bytes | memoryview) -> Any:
    return orjson.loads(zlib.decompress(packed))
