"""Periodic work. A feature declares its own in a `chores` module."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Chore:
    function: Callable[[], None]
    every: timedelta


CHORES: dict[str, Chore] = {}


def chore(*, every: timedelta) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Have some worker call this function about so often. It must tolerate a duplicate running beside it."""

    def register(function: Callable[[], None]) -> Callable[[], None]:
        CHORES[f"{function.__module__}.{function.__name__}"] = Chore(function, every)
        return function

    return register
