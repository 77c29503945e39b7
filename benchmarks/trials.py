"""Deleting the older half of a fresh copy: by a cleanup in the archive, and by a purge in the DLQ."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.console import Console, Outcome, console_on
from benchmarks.releases import Release
from benchmarks.stores import Copy, Store, copy_of


@contextmanager
def at_full_speed(original: Store, release: Release) -> Iterator[tuple[Console, Copy]]:
    with copy_of(original) as store, console_on(store, release, RETENTION_DUTY_CYCLE="1") as console:
        yield console, store


def ready_to_run(
    console: Console, store: Store, *, export: bool, queue: str | None = None
) -> Callable[[], Outcome]:
    """Does all that comes before the run, and returns what starts it and waits for its end."""
    if store.kind == "archive":
        policy = console.default_policy()
        console.recount()
        console.line_up()
        return partial(console.clean, policy)
    console.let_it_index(store.rows)
    console.line_up()
    return partial(console.purge, console.freeze(export=export, queue=queue))


def delete_half(original: Store, release: Release, *, export: bool = False) -> Outcome:
    with at_full_speed(original, release) as (console, store):
        outcome = ready_to_run(console, store, export=export)()
        store.check_deleted(outcome.deleted, outcome.cutoff)
    return outcome
