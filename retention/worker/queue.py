"""Queueing a task for the worker. Tasks are named here, so queueing one imports none of its code."""

import logging
from enum import StrEnum

from django.utils.module_loading import import_string
from django_q.tasks import async_task

logger = logging.getLogger(__name__)


class Task(StrEnum):
    WORK_ON_RUN = "retention.runs.tasks.work"
    FREEZE_PURGE = "retention.purges.freezing.prepare"
    SEARCH = "retention.searches.tasks.work"
    CLEAR_EXPORT_FILES = "retention.exports.removal.clear_files"
    VERIFY_EXPORTS = "retention.exports.verification.verify_due_exports"
    VERIFY_HISTORY = "retention.audit.verifications.run_verification"
    MAIL_LINKS = "retention.accounts.mail.send_due_links"


# An upgrade can find these in the queue. They call `perform`, so that keeps its path too.
_EARLIER_NAMES = {
    "retention.runs.slices.work": Task.WORK_ON_RUN,
    "retention.purges.preparing.prepare": Task.FREEZE_PURGE,
    "retention.exports.clearing.clear_files": Task.CLEAR_EXPORT_FILES,
}


class TaskFailed(Exception):
    """Stands in for the real error, whose text django-q2 would store and log unfiltered."""


def enqueue(task: Task, *args: int | str) -> None:
    """Queue a wake-up call, in the current transaction if there is one. It may come twice, or never."""
    async_task(f"{__name__}.{perform.__name__}", str(task), *args)


def perform(path: str, *args: int | str) -> None:
    try:
        import_string(_EARLIER_NAMES.get(path, path))(*args)
    except Exception as error:
        logger.exception("The task %s failed.", path)
        raise TaskFailed(type(error).__name__) from None
