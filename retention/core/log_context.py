"""Ids that every log line written inside a block carries."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_ids: ContextVar[Mapping[str, int | str]] = ContextVar("log_ids")


def current() -> Mapping[str, int | str]:
    return _ids.get({})


@contextmanager
def bound(**ids: int | str) -> Iterator[None]:
    """`bound(run=7)` adds `"run_id": 7`."""
    token = _ids.set({**current(), **{f"{name}_id": value for name, value in ids.items()}})
    try:
        yield
    except Exception as error:
        # Whoever logs this error does so outside the block.
        error.__dict__.setdefault("log_ids", current())
        raise
    finally:
        _ids.reset(token)
