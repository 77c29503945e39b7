"""The time to trace a job after a small purge and after a large one, each made by the real services.

RETENTION_TEST_POSTGRES_URL=postgres://… python -m benchmarks.trace [--small 10000] [--large 1000000]
"""

import hashlib
import sys
from collections.abc import Sequence
from functools import partial

from django.conf import settings
from django.db import connection

from benchmarks.growth import MOST_TIME_RATIO, Cases, compare_times, page_opener, two_consoles

# Ids are spread over the whole index, as real ones are.
_FILL = """
    INSERT INTO {table}
        ("Id", "Queue", "Type", "Payload", "AttemptCount", "FailureReason", "CreatedAtUtc", "FailedAtUtc")
    SELECT md5(n::text), 'mail', 'SendMail', '{{}}', 3, 0, at, at
    FROM generate_series(1, {size}) AS n,
        LATERAL (SELECT timestamp '2020-01-01' + n * interval '1 second') AS failure (at)
"""


def id_of(number: int) -> str:
    return hashlib.md5(str(number).encode(), usedforsecurity=False).hexdigest()


def purge(size: int) -> None:
    from tests.support import work
    from tests.support.people import person
    from tests.support.queue import Queue

    queue = Queue(settings.RETENTION_STORE_URL).create()
    queue.execute(_FILL.format(table=queue.name("dlq"), size=size))
    queue.add("dlq", queue="billing", id="waiting")
    queue.execute("ANALYZE")
    operator, approver = person("operator", "operator"), person("approver", "approver")
    request = work.pending_purge(operator, {"queues": ["mail"]})
    while request.state == "preparing":
        work.prepare(request.pk)
        request.refresh_from_db()
    run = work.finish(work.approve(approver, request).run)
    if run.deleted != size:
        sys.exit(f"The purge deleted {run.deleted:,} rows, not {size:,}: {run.cause} {run.cause_detail}")
    work.pending_purge(operator, {"queues": ["billing"]})
    connection.cursor().execute("VACUUM ANALYZE")


def cases(size: int) -> Cases:
    from retention.jobs.api.trace import TraceSerializer
    from retention.jobs.trace import trace_job
    from retention.runs.frozen import takings_of

    def answer(job_id: str, status: str) -> str:
        if (found := TraceSerializer(trace_job(job_id)).data["status"]) != status:
            sys.exit(f"Job {job_id} is {found}, not {status}.")
        return found

    def record_of(job_id: str) -> str:
        return f"{len(list(takings_of([job_id])))} deletion"

    deleted = {"first": id_of(1), "midway": id_of(size // 2), "last": id_of(size)}
    return {
        **{f"a job deleted {when}": partial(answer, key, "deleted") for when, key in deleted.items()},
        "a job listed for a purge": partial(answer, "waiting", "dlq"),
        "an unknown id": partial(answer, id_of(0), "not_found"),
        # Connecting to the job store is a fixed cost, which could hide a slow look-up.
        **{f"console database alone, {when}": partial(record_of, key) for when, key in deleted.items()},
        "the trace page": partial(
            page_opener("operator"), f"/trace/?job_id={id_of(size)}", "Can be restored"
        ),
    }


def main(arguments: Sequence[str] = ()) -> None:
    with two_consoles(arguments, __doc__) as (small, large):
        small.do(purge)
        large.do(purge)
        if not compare_times("Trace", small, large, cases):
            sys.exit(f"Over the limit: {MOST_TIME_RATIO} times for a trace.")


if __name__ == "__main__":
    main(sys.argv[1:])
