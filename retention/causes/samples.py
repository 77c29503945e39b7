"""Choosing a few of a cause's messages that differ, from all through its history."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from retention.causes.fingerprint import cause_of
from retention.causes.reads import rows_in
from retention.causes.summaries import Summary
from retention.store.chokaq import ERROR
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore
from retention.store.judging import Judge
from retention.store.rows import Row, from_stamp
from retention.store.tables import Table

MOST_SAMPLES = 5
MOST_CHARACTERS = 4000  # a job's own page shows more
# The history is cut into periods, and a few rows of each are read.
_PERIODS, _ROWS_A_PERIOD = 8, 5
_NUMBER = re.compile(r"[0-9a-f-]{8,}|\d+", re.IGNORECASE)


class Sample(NamedTuple):
    row: Row
    text: str
    length: int  # of the whole text


def samples_of(store: JobStore, cause: Summary) -> list[Sample]:
    """Newest first."""

    def sample(row: Row, error: str | None) -> Sample | None:
        # The index may be out of date, and a reveal must not show another cause's text.
        if error and cause_of(row, error).id == cause.id:
            return Sample(row, error[:MOST_CHARACTERS], len(error))
        return None

    rows = list(dict.fromkeys(_candidates(cause)))
    found = filter(None, Judge(store, [ERROR], sample).rows(Table.DLQ, rows).values()) if rows else ()
    return _newest_first(_most_varied(_newest_first(list(found))))


def _candidates(cause: Summary) -> Iterator[Row]:
    first = from_stamp(cause.first_seen)
    period = (from_stamp(cause.last_seen) - first) / _PERIODS
    # The newest before each period's end, so a quiet period gives rows of the one before it.
    ends = [None, *(first + period * number for number in range(1, _PERIODS) if period > timedelta())]
    for end in ends:
        selection = Selection(Table.DLQ, Filter(causes=(cause.id,), after=first, before=end))
        yield from (row for row, _cause in islice(rows_in(selection, newest_first=True), _ROWS_A_PERIOD))


def _most_varied(samples: Sequence[Sample]) -> list[Sample]:
    """Those that differ in their words come before those that differ only in a number."""
    worded: dict[str, Sample] = {}
    distinct: dict[str, Sample] = {}
    for each in samples:
        worded.setdefault(_NUMBER.sub("0", each.text), each)
        distinct.setdefault(each.text, each)
    chosen = _spread(list(worded.values()), MOST_SAMPLES)
    others = [each for each in distinct.values() if each not in chosen]
    return chosen + _spread(others[::-1], MOST_SAMPLES - len(chosen))


def _spread(samples: list[Sample], count: int) -> list[Sample]:
    return samples if len(samples) <= count else [samples[n * len(samples) // count] for n in range(count)]


def _newest_first(samples: list[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda each: each.row.at, reverse=True)
