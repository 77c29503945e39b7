"""Comparing a small console with a large one. Each has its own process and scratch PostgreSQL databases."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, TypeVar

import django
from django.core.management import call_command

from tests.support.postgres import scratch_database

MOST_TIME_RATIO = 3
_ROUNDS, _TRIES = 10, 3

T = TypeVar("T")
# By name, what to time. Each returns a few words on what it found, which are printed beside its time.
Cases = dict[str, Callable[[], str]]


@dataclass(frozen=True)
class SizedConsole:
    size: int
    process: ProcessPoolExecutor

    def do(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(size, *arguments)`, in this console's process."""
        return self.process.submit(work, self.size, *arguments).result()


@contextmanager
def two_consoles(
    arguments: Sequence[str], description: str | None
) -> Iterator[tuple[SizedConsole, SizedConsole]]:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    sizes = parser.parse_args(arguments)
    if not 100 <= sizes.small < sizes.large:
        parser.error("--small must be at least 100, and less than --large")
    if not (server := os.environ.get("RETENTION_TEST_POSTGRES_URL")):
        parser.error("set RETENTION_TEST_POSTGRES_URL to a PostgreSQL server for the scratch databases")
    with _console(server, sizes.small) as small, _console(server, sizes.large) as large:
        yield small, large


@contextmanager
def _console(server: str, size: int) -> Iterator[SizedConsole]:
    with (
        tempfile.TemporaryDirectory() as folder,
        scratch_database(server) as database,
        scratch_database(server) as store,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        process.submit(_install, folder, database, store).result()
        yield SizedConsole(size, process)


def _install(folder: str, database: str, store: str) -> None:
    # Never a real installation's database, keys or storage.
    for name in [name for name in os.environ if name.startswith("RETENTION_")]:
        del os.environ[name]
    os.environ.update(
        DJANGO_SETTINGS_MODULE="retention.config.settings",
        RETENTION_DATA_DIR=folder,
        RETENTION_DATABASE_URL=database,
        RETENTION_STORE_URL=store,
        RETENTION_DUTY_CYCLE="1",
        RETENTION_LOG_LEVEL="warning",
    )
    django.setup()
    call_command("migrate", verbosity=0)


def page_opener(username: str) -> Callable[[str, str], str]:
    """Fetches a path through the whole web stack, as this person, and insists on some text in it."""
    from django.test import Client

    from retention.accounts.models import User

    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(User.objects.get(username=username))

    def open_page(path: str, expected: str) -> str:
        if expected not in client.get(path).content.decode():
            raise SystemExit(f"{path} does not say {expected!r}.")
        return "the page"

    return open_page


def compare_times(
    title: str,
    small: SizedConsole,
    large: SizedConsole,
    cases: Callable[[int], Cases],
    most: float = MOST_TIME_RATIO,
) -> bool:
    """The least of many tries, since other work on the machine can only add time. The sizes take turns."""
    rounds = [(small.do(_one_round, cases), large.do(_one_round, cases)) for _ in range(_ROUNDS)]
    print(f"\n{title + ' (least ms)':40}{small.size:>10,}{large.size:>11,}{'ratio':>7}   found")
    ratios = []
    for name in rounds[0][0]:
        (short, few), (long, many) = (min(pair[side][name] for pair in rounds) for side in (0, 1))
        ratios.append(long / short)
        found = few if few == many else f"{few}; {many}"
        print(f"{name:40}{short:10.2f}{long:11.2f}{ratios[-1]:7.2f}   {found}", flush=True)
    return max(ratios) <= most


def _one_round(size: int, cases: Callable[[int], Cases]) -> dict[str, tuple[float, str]]:
    return {name: min(_timed(case) for _ in range(_TRIES)) for name, case in cases(size).items()}


def _timed(case: Callable[[], str]) -> tuple[float, str]:
    started = time.perf_counter()
    found = case()
    return 1000 * (time.perf_counter() - started), found
