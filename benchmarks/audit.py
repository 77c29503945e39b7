"""Audit search time and verification memory, on a short and a long history in scratch PostgreSQL databases.

RETENTION_TEST_POSTGRES_URL=postgres://… python -m benchmarks.audit [--small 10000] [--large 1000000]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import django
import psutil
from django.core.management import call_command
from django.db import connection

from tests.support.installation import MANAGE
from tests.support.postgres import scratch_database

MOST_TIME_RATIO = 3
MOST_MEMORY_RATIO = 1.25
START = datetime(2020, 1, 1, tzinfo=UTC)
QUEUES = ("mail", "billing", "reports", "webhooks", "images", "search", "exports")
STORY = ("request.open", "request.approve", "request.grant", "run.queue", "run.finish")


def searches(size: int) -> dict[str, dict[str, Any]]:
    """Each finds as many entries in the short history as in the long one, so only the size differs."""
    middle = START + timedelta(minutes=size // 2)
    return {
        "no filter": {},
        "actor": {"actor": "operator3"},
        "actor, seen only long ago": {"actor": "founder"},
        "action": {"action": "request.approve"},
        "outcome": {"outcome": "refused"},
        "subject, with its thread": {"subject": "request:7"},
        "time: a day in the middle": {"after": middle, "before": middle + timedelta(days=1)},
        "time: the older half": {"before": middle},
        "time and action": {"before": middle, "action": "run.finish"},
        "actor and action": {"actor": "operator3", "action": "request.open"},
        "actor and action, never together": {"actor": "(worker)", "action": "request.approve"},
        "text: a common word": {"q": "billing"},
        "text: a word in one old entry": {"q": "inc7"},
        "text: a word in none": {"q": "unheard"},
        "text: a rare and a common word": {"q": "inc7 failures"},
        "text: two common words": {"q": "billing failures"},
        "text: two words, never together": {"q": "approved finished"},
    }


def fields_of(number: int) -> dict[str, Any]:
    request, step = divmod(number - 1, len(STORY))
    queue = QUEUES[request % len(QUEUES)]
    actor = (f"operator{request % 5}", *[f"approver{request % 3}"] * 3, "(worker)")[step]
    kind = STORY[step].partition(".")[0]
    return {
        "id": number,
        "at": START + timedelta(minutes=number),
        "backdated": False,
        "actor": "founder" if number <= 10 else actor,
        "channel": "worker" if actor == "(worker)" else "web",
        "address": "",
        "action": STORY[step],
        "subject": f"{kind}:{request}",
        "subject_label": f"#{request}",
        "thread": f"request:{request}",
        "before": None,
        "after": {"filter": {"queues": [queue]}} if step == 0 else None,
        "details": {"rows": request % 977},
        "reason": f"INC{request}: old {queue} failures" if step == 0 else "",
        "outcome": "refused" if number % 41 == 0 else "ok",
    }


def fill(size: int) -> None:
    """The rows that `record` would write, loaded in bulk."""
    from retention.audit.chain import hash_of
    from retention.audit.models import GENESIS, ChainHead, Entry, Word
    from retention.audit.words import keys_of

    by_word = Word._meta.indexes[0]
    with connection.schema_editor() as editor:
        editor.remove_index(Word, by_word)
    names = [*fields_of(1), "previous_hash", "hash"]
    link, numbers = GENESIS, iter(range(1, size + 1))
    with connection.cursor() as cursor:
        while entries := [Entry(**fields_of(number)) for number in islice(numbers, 10_000)]:
            with cursor.copy(f"COPY audit_entry ({', '.join(names)}) FROM STDIN") as copy:
                for entry in entries:
                    entry.previous_hash = link
                    entry.hash = link = hash_of(entry)
                    values = (getattr(entry, name) for name in names)
                    copy.write_row(
                        [json.dumps(value) if isinstance(value, dict) else value for value in values]
                    )
            with cursor.copy("COPY audit_word (key, entry_id) FROM STDIN") as copy:
                copy.write("".join(f"{key}\t{entry.id}\n" for entry in entries for key in keys_of(entry)))
        ChainHead.objects.update(length=size, hash=link)
        with connection.schema_editor() as editor:
            editor.add_index(Word, by_word)
        cursor.execute("VACUUM ANALYZE audit_entry, audit_word")


def use(url: str) -> None:
    connection.close()
    connection.settings_dict["NAME"] = urlsplit(url).path.lstrip("/")


def compare_searches(databases: dict[int, str]) -> bool:
    from retention.audit.search import Query, search

    times: dict[tuple[str, int], list[float]] = defaultdict(list)
    found = {}
    # The sizes take turns, so that a busy moment on the machine slows both.
    for _ in range(7):
        for size, url in databases.items():
            use(url)
            for name, filters in searches(size).items():
                page = search(Query(**filters))
                found[name, size] = f"{len(page.entries)}{'+' if page.next else ''}"
                for _ in range(3):
                    started = time.perf_counter()
                    search(Query(**filters))
                    times[name, size].append(1000 * (time.perf_counter() - started))
    small, large = databases
    print(f"{'Search, first page (median ms)':36}{small:>12,}{large:>12,}{'ratio':>8}   found (+: goes on)")
    ratios = []
    for name in searches(small):
        short, long = (statistics.median(times[name, size]) for size in databases)
        ratios.append(long / short)
        print(
            f"{name:36}{short:12.2f}{long:12.2f}{ratios[-1]:8.2f}   {found[name, small]}, {found[name, large]}"
        )
    return max(ratios) <= MOST_TIME_RATIO


def verification_peak(size: int, url: str) -> float:
    """The resident memory, in MiB, of the real command in a process of its own."""
    started, peak = time.perf_counter(), 0
    environment = {**os.environ, "RETENTION_DATABASE_URL": url}
    process = psutil.Popen([*MANAGE, "verify_audit"], env=environment, stdout=subprocess.PIPE, text=True)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if f"intact. Entries: {size:,}." not in process.communicate()[0]:
        sys.exit(f"verify_audit did not find {size:,} intact entries.")
    print(
        f"verify_audit, {size:,} entries: {time.perf_counter() - started:.1f} s, peak {peak / 2**20:.1f} MiB"
    )
    return peak / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--small", type=int, default=10_000, help="entries in the short history")
    parser.add_argument("--large", type=int, default=1_000_000, help="entries in the long history")
    sizes = parser.parse_args()
    if not 100 <= sizes.small < sizes.large:
        parser.error("--small must be at least 100, and less than --large")
    if not (server := os.environ.get("RETENTION_TEST_POSTGRES_URL")):
        parser.error("set RETENTION_TEST_POSTGRES_URL to a PostgreSQL server for the scratch databases")

    with (
        tempfile.TemporaryDirectory() as folder,
        scratch_database(server) as a,
        scratch_database(server) as b,
    ):
        # Never a real installation's database, keys or storage.
        for name in [name for name in os.environ if name.startswith("RETENTION_")]:
            del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="retention.config.settings",
            RETENTION_DATA_DIR=folder,
            RETENTION_DATABASE_URL=a,
        )
        django.setup()
        databases = {sizes.small: a, sizes.large: b}
        for size, url in databases.items():
            use(url)
            call_command("migrate", verbosity=0)
            fill(size)
        searches_hold = compare_searches(databases)
        connection.close()
        short, long = (verification_peak(size, url) for size, url in databases.items())
    print(f"Memory ratio: {long / short:.2f}")
    if not searches_hold or long / short > MOST_MEMORY_RATIO:
        sys.exit(f"Over the limit: {MOST_TIME_RATIO} times for a search, {MOST_MEMORY_RATIO} for memory.")


if __name__ == "__main__":
    main()
