from collections.abc import Callable

from django_q.tasks import async_task


def enqueue(function: Callable[..., None], *args: int | str) -> None:
    """Queue a wake-up call, in the current transaction if there is one. It may come twice, or never."""
    async_task(f"{function.__module__}.{function.__name__}", *args)
