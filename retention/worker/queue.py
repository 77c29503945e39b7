import logging
from collections.abc import Callable

from django.utils.module_loading import import_string
from django_q.tasks import async_task

logger = logging.getLogger(__name__)


class TaskFailed(Exception):
    """Stands in for the real error, whose text django-q2 would store and log unfiltered."""


def enqueue(function: Callable[..., None], *args: int | str) -> None:
    """Queue a wake-up call, in the current transaction if there is one. It may come twice, or never."""
    async_task(f"{__name__}.{perform.__name__}", f"{function.__module__}.{function.__name__}", *args)


def perform(path: str, *args: int | str) -> None:
    try:
        import_string(path)(*args)
    except Exception as error:
        logger.exception("The task %s failed.", path)
        raise TaskFailed(type(error).__name__) from None
