"""What the parts of one run share: the templates that trials copy, and trials that more than one can use."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import IntEnum

from benchmarks.console import Outcome
from benchmarks.dialects import Dialect
from benchmarks.releases import Release, installed
from benchmarks.stores import Store, sample

_AT_ONCE = 2


class Size(IntEnum):
    """In tenths of the large store."""

    LARGE = 10
    HALF = 5
    FIFTH = 2
    TENTH = 1


@dataclass(frozen=True)
class Bench:
    repeats: int
    stores: dict[tuple[str, Size], Future[Store]]
    releases: dict[str | None, Future[Release]]
    cleanups: dict[Size, list[Outcome]] = field(default_factory=dict)  # of the archive, at full speed

    def store(self, kind: str, size: Size) -> Store:
        return self.stores[kind, size].result()

    def release(self, commit: str | None = None) -> Release:
        return self.releases[commit].result()


@contextmanager
def set_up(
    dialect: Dialect,
    large_rows: int,
    repeats: int,
    stores: Collection[tuple[str, Size]],
    commits: Collection[str],
) -> Iterator[Bench]:
    """All is built before anything is timed. The largest go first, so that both builders end together."""
    with ExitStack() as stack:
        pool, bench = ThreadPoolExecutor(_AT_ONCE), Bench(repeats, {}, {})
        try:
            for kind, size in sorted(stores, key=lambda store: -store[1]):
                template = sample(kind, large_rows * size // Size.LARGE, dialect=dialect)
                bench.stores[kind, size] = pool.submit(stack.enter_context, template)
            for commit in (None, *commits):
                bench.releases[commit] = pool.submit(stack.enter_context, installed(commit))
            for store in bench.stores.values():
                store.result()
            for release in bench.releases.values():
                release.result()
        finally:
            pool.shutdown(cancel_futures=True)
        yield bench
