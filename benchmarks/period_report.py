"""The period report's time, on a short and a long history in scratch PostgreSQL databases.

RETENTION_TEST_POSTGRES_URL=postgres://… python -m benchmarks.period_report [--small 10000] [--large 1000000]
"""

import sys
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from urllib.parse import urlencode

from django.db import connection
from django.utils import timezone

from benchmarks.audit import fill
from benchmarks.growth import Cases, compare_times, page_opener, two_consoles

MOST_TIME_RATIO = 2
PURGES, ROWS = 50, 120


def add_the_period(size: int) -> None:
    """The same purges after either history, which ends years earlier."""
    from retention.audit.actions import ACTIONS, Subject
    from retention.audit.recording import record
    from retention.core.actors import WORKER
    from tests.support.people import person

    person("auditor", "auditor")
    operator, approver = person("operator", "operator"), person("approver", "approver")
    for number in range(size, size + PURGES):
        thread = f"request:{number}"
        request = Subject("request", number, f"#{number} (purge)", thread)
        run = Subject("run", number, f"#{number} (purge, dlq)", thread)
        record(operator, ACTIONS["request.open"], request, reason="Old failures")
        record(approver, ACTIONS["request.approve"], request)
        record(approver, ACTIONS["request.grant"], request, details={"approvers": [approver.name]})
        record(approver, ACTIONS["run.queue"], run, after={"request": number, "export": True})
        totals = {"state": "succeeded", "deleted": ROWS, "exported": ROWS}
        record(WORKER, ACTIONS["run.finish"], run, details=totals)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE audit_entry")


def cases(size: int) -> Cases:
    from retention.core.actors import SHELL
    from retention.receipts.period.document import period_report
    from retention.receipts.period.periods import Period

    period = Period(timezone.now() - timedelta(days=90), timezone.now())

    def document() -> str:
        report = period_report(SHELL, period)
        if report["totals"]["dlq"] != PURGES * ROWS or not report["verification"]["intact"]:
            raise SystemExit(f"The report is wrong: {report['totals']}, {report['verification']}")
        return f"{len(report['deletions'])} deletions"

    address = f"/reports/period/?{urlencode(vars(period))}"
    return {"the document": document, "the page": partial(page_opener("auditor"), address, "6,000")}


def main(arguments: Sequence[str] = ()) -> None:
    with two_consoles(arguments, __doc__) as (small, large):
        for console in (small, large):
            console.do(fill)
            console.do(add_the_period)
        holds = compare_times("Period report", small, large, cases, most=MOST_TIME_RATIO)
    if not holds:
        sys.exit(f"Over the limit of {MOST_TIME_RATIO} times.")


if __name__ == "__main__":
    main(sys.argv[1:])
