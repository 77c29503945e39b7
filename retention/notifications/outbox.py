"""Queueing a message, in the transaction of the change that it reports."""

from collections.abc import Iterable
from typing import Any


def notify(
    *, event: str, title: Any, body: Any = "", path: str, people: Iterable[Any] = (), once: str = ""
) -> None:
    """Tell these people by email, and every chat channel. With `once`, a key is only ever sent one time."""
