"""`make benchmark-erasure`: an erasure's scan of a large export, against `verify_export`."""

import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from django.conf import settings

from benchmarks import report
from benchmarks.console import peak_bytes_of
from benchmarks.growth import two_consoles
from benchmarks.rivals import BATCH_SIZE

_MOST_TIME, _MOST_MEMORY, _REPEATS, _RUN = 2, 1.2, 3, 1
# One of the sample's customers, whose address, name and number are each part of another customer's.
_HERS = [("anna.berg@example.com", ""), ("Anna Berg", ""), ("48213", "customerId")]
_NAMES_HER = re.compile(r'(?<![Jj]o)[Aa]nna[. ][Bb]erg|"customerId":48213\b')
_FIFTY = [*_HERS, *((f"reader{number}@example.org", "") for number in range(47))]


def export(size: int) -> int:
    """The sample's DLQ, as a purge would write it. Returns how many rows are hers."""
    from retention.core.bulk import chunks
    from retention.exports import writing
    from retention.store import chokaq
    from retention.store.rows import Row, WholeRow
    from retention.store.sample.lifelike import LifelikeRows
    from retention.store.sample.year import Calendar
    from retention.store.tables import Table
    from tests.support.people import person
    from tests.support.queue import Queue

    Queue(settings.RETENTION_STORE_URL).create()
    person("eraser", "operator", "payload_reader")
    columns, hers = [column.name for column in chokaq.DLQ.columns], 0
    for batch in chunks(LifelikeRows(Calendar(datetime.now(UTC)), Random(1)).dlq(size), BATCH_SIZE):
        lines = [dict(zip(columns, values, strict=True)) for values in batch]
        rows = [WholeRow(Row(line["Id"], line["FailedAtUtc"], line["Queue"]), line) for line in lines]
        written = writing.write_batch(run_id=_RUN, table=Table.DLQ, rows=rows)
        writing.register_file(run_id=_RUN, table=Table.DLQ, written=written, life=writing.Life(timedelta(30)))
        texts = (f"{line['Payload']} {line['ErrorDetails']}" for line in lines)
        hers += sum(1 for text in texts if ("erg" in text or "48213" in text) and _NAMES_HER.search(text))
    writing.write_manifest(_RUN)
    return hers


def verify(_size: int) -> tuple[float, float]:
    from retention.core.actors import SHELL
    from retention.exports.verification import verify_export

    def work() -> None:
        if problems := verify_export(SHELL, _RUN):
            sys.exit(problems[0])

    return _measured(work)


def scan(size: int, values: Sequence[tuple[str, str]], hers: int) -> tuple[float, float]:
    """From the request until it can be approved, in the worker's usual turns."""
    from approvals.services import cancel
    from retention.accounts.models import User
    from retention.core.actors import Actor, Channel
    from retention.erasures.matching import Wanted
    from retention.erasures.services import request_erasure
    from retention.erasures.work import work_on_erasures

    eraser, match = Actor(Channel.API, User.objects.get(username="eraser")), list(map(Wanted._make, values))

    def work() -> None:
        request = request_erasure(eraser, match=match, reference="DSR-1", reason="Benchmark")
        while request.state == "preparing":
            work_on_erasures()
            request.refresh_from_db()
        found = request.findings
        if (found["rows_read"]["exports"], found["row_count"], found["unsearched"]) != (size, hers, 0):
            sys.exit(f"The scan should have read {size:,} rows and found {hers:,}: {found}")
        cancel(eraser, request.pk)

    return _measured(work)


def _measured(work: Callable[[], None]) -> tuple[float, float]:
    """Its seconds, and this process's peak megabytes meanwhile."""
    Path("/proc/self/clear_refs").write_text("5")
    began = time.monotonic()
    work()
    return time.monotonic() - began, peak_bytes_of(os.getpid()) / 1e6


def main(arguments: Sequence[str]) -> None:
    with two_consoles(["--small=100000", *arguments], __doc__) as (small, large):
        few, many = small.do(export), large.do(export)
        repeats = [
            (*large.do(verify), *large.do(scan, _HERS, many), *small.do(scan, _HERS, few))
            for _repeat in range(_REPEATS)
        ]
        with_fifty, _peak = large.do(scan, _FIFTY, many)
    verifying, _, scanning, peaks, _, small_peaks = zip(*repeats, strict=True)

    report.heading(f"{large.size:,} exported rows, of which {many:,} match")
    report.figure("verify_export", verifying, "s", 1)
    report.figure("the scan, for 3 values", scanning, "s", 1)
    is_fast = report.ratio("against verify_export", scanning, verifying, at_most=_MOST_TIME)
    report.figure("peak memory", peaks, "MB")
    is_flat = report.ratio(f"against {small.size:,} rows", peaks, small_peaks, at_most=_MOST_MEMORY)
    report.ratio("one scan for 50 values, against verify_export", [with_fifty], verifying[-1:])
    sys.exit(0 if is_fast and is_flat else "\nA target was missed.")


if __name__ == "__main__":
    main(sys.argv[1:])
