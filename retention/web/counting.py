"""Reading the job store for a page."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.interface import JobStore

_SECONDS = 10  # for each statement: a page's count must not load the queue's database for long


def store_for_page() -> AbstractContextManager[JobStore]:
    return open_store(time_limit=_SECONDS)


def try_counting(count: Callable[[JobStore], Any]) -> dict[str, Any]:
    """Context with `counted` or `count_failure`. A job store that is down blocks no change to the console."""
    try:
        with store_for_page() as store:
            return {"counted": count(store)}
    except StoreError as error:
        return {"count_failure": str(error)}
