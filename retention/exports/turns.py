"""Keeping a chore's turn short, so that runs get the worker back."""

import time
from collections.abc import Callable
from typing import TypeAlias

from retention.worker import pulse

HasTime: TypeAlias = Callable[[], bool]

_TURN_SECONDS = 15


def one_turn() -> HasTime:
    ends_at = time.monotonic() + _TURN_SECONDS

    def has_time() -> bool:
        pulse.beat()
        return time.monotonic() < ends_at and not pulse.stopping()

    return has_time


def unhurried() -> bool:
    return True
