"""Audit search time and verification memory, on a short and a long history in scratch PostgreSQL databases.

RETENTION_TEST_POSTGRES_URL=postgres://… python -m benchmarks.audit [--small 10000] [--large 1000000]
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any

import psutil
from django.db import connection

from benchmarks.growth import MOST_TIME_RATIO, Cases, compare_times, page_opener, two_consoles
from tests.support.installation import MANAGE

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
        "text: an actor as shown": {"q": "The worker"},
        "text: an outcome": {"q": "refused"},
        "text: a Russian word": {"q": "заявка"},
        "text: a waiver": {"q": "skip_export"},
        "text: a waiver as shown": {"q": "No export"},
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
        "details": {"rows": request % 977} | ({"warnings": ["skip_export"]} if request % 20 == 0 else {}),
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


def cases(size: int) -> Cases:
    from retention.accounts.models import User
    from retention.audit.search import Query, follow, search
    from tests.support.people import person

    def first_page(filters: dict[str, Any]) -> str:
        page = search(Query(**filters))
        return f"{len(page.entries)}{', and it goes on' if page.next else ''}"

    if not User.objects.exists():
        person("auditor", "auditor")
    open_page = page_opener("auditor")
    return {
        **{name: partial(first_page, filters) for name, filters in searches(size).items()},
        "following from the middle": lambda: str(len(follow(Query(), after_id=size // 2, limit=100).entries)),
        "the audit page": partial(open_page, "/audit/", "Whole story"),
        "the story of one purge": partial(open_page, "/audit/story/?subject=request:7", "INC7"),
    }


def verification_peak(size: int) -> int:
    """The resident memory of the real command, in a process of its own."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*MANAGE, "verify_audit"], stdout=subprocess.PIPE, text=True)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if f"intact. Entries: {size:,}." not in process.communicate()[0]:
        sys.exit(f"verify_audit did not find {size:,} intact entries.")
    seconds = time.perf_counter() - started
    print(f"verify_audit, {size:,} entries: {seconds:.1f} s, peak {peak / 2**20:.1f} MiB", flush=True)
    return peak


def main(arguments: Sequence[str] = ()) -> None:
    with two_consoles(arguments, __doc__) as (small, large):
        small.do(fill)
        large.do(fill)
        short, long = small.do(verification_peak), large.do(verification_peak)
        print(f"Memory ratio: {long / short:.2f}")
        searches_hold = compare_times("Search, first page", small, large, cases)
    if not searches_hold or long / short > MOST_MEMORY_RATIO:
        sys.exit(f"Over the limit: {MOST_TIME_RATIO} times for a search, {MOST_MEMORY_RATIO} for memory.")


if __name__ == "__main__":
    main(sys.argv[1:])
