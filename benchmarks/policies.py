"""`make benchmark-policies`: a cleanup under 200 policies, against the same cleanup under one."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain, count, cycle, islice
from typing import Any

from benchmarks import report
from benchmarks.console import console_on
from benchmarks.stores import KINDS, Store, copy_of, sample
from retention.store.chokaq import FAILURE_REASONS
from retention.store.sample.jobs import JOB_TYPES, NAMESPACES

POLICIES = 200
_MOST_SLOWDOWN = 2


def others(table: str) -> Iterator[dict[str, Any]]:
    """Of every shape in turn. Each row is tested against them and none matches, so the same rows go."""
    reasons = cycle(FAILURE_REASONS)
    crossed = ((queue, job.name) for job in JOB_TYPES for queue in NAMESPACES if queue != job.queue)
    pairs = chain(crossed, (("mail", f"Acme.Commerce.Jobs.Paired{number}Job") for number in count()))
    for number, (busy_queue, busy_type) in enumerate(pairs):
        queue, job = f"Tenant-{number}", f"Acme.Commerce.Jobs.Rare{number}Job"
        yield from ({"queue": queue}, {"type": job}, {"queue": busy_queue, "type": busy_type})
        if table == "dlq":
            shapes = ({"queue": queue}, {"type": job}, {"queue": busy_queue, "type": busy_type})
            yield from (shape | {"failure_reason": next(reasons)} for shape in shapes)


def trial(original: Store, policies: int) -> tuple[int, float]:
    with copy_of(original) as store, console_on(store, RETENTION_DUTY_CYCLE="1") as console:
        for number, conditions in enumerate(islice(others(store.kind), policies - 1)):
            console.policy(keep=f"{400 + number}d", **conditions)
        outcome = console.clean(console.default_policy())
        store.check_deleted(outcome.deleted, outcome.cutoff)
    return outcome.deleted, outcome.seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policies", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows in the table, of which half go")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--table", choices=KINDS, default="archive")
    options = parser.parse_args()
    with sample(options.table, options.rows) as store:
        trials = [(trial(store, 1), trial(store, POLICIES)) for _repeat in range(options.repeats)]
    alone, crowded = ([seconds for _, seconds in side] for side in zip(*trials, strict=True))
    report.heading(f"Cleanup of the {options.table}: {trials[0][0][0]:,} rows of {options.rows:,}")
    report.figure("under one policy", alone, "s", 1)
    report.figure(f"under {POLICIES} policies", crowded, "s", 1)
    met = report.ratio(f"{POLICIES} against one", crowded, alone, at_most=_MOST_SLOWDOWN)
    sys.exit(0 if met else "\nThe target was missed.")


main()
