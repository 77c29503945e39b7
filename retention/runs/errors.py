"""Why a run waits, or why it did not succeed."""

import re
from datetime import timedelta

from django.db import models
from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext


class Cause(models.TextChoices):
    NOT_BEFORE = "not_before", _("Its start time has not come.")
    WINDOW = "window", _("It is outside the maintenance window.")
    QUEUE_LATE = "queue_late", _("The queue is running late.")
    LOG_FULL = "log_full", _("The job store's transaction log is too full.")
    TABLE_BUSY = "table_busy", _("Another session holds this table's lock.")
    PURGE_FIRST = "purge_first", _("A purge or a restore of this table goes first.")
    RETRY = "retry", _("The job store had a problem, and the run will try again.")
    REVISIT = "revisit", _("Some rows were locked, and the run will try them again.")
    STOPPED = "stopped", _("The console cannot safely change the job store just now.")

    LEFT_UNDONE = "left_undone", _("Some rows stayed locked or could not be exported.")
    REFERENCED = "referenced", _("Another table refers to some rows, so they could not be deleted.")
    IN_DOUBT = "in_doubt", _("A crash hid what became of some rows.")
    KEEPS_DYING = "keeps_dying", _("Its worker died several times in a row. Look for a lack of memory.")
    ROWS_ALTERED = "rows_altered", _("Its list of rows is not the one that was approved.")
    UNKNOWN_DATA = "unknown_data", _("Its export would lack data, and nobody has agreed to that.")
    DAMAGED_EXPORT = "damaged_export", _("Some export files are damaged. Their rows were not restored.")
    FILES_LEFT = "files_left", _("Some export files could not be replaced.")
    STORE = "store", _("The job store could not be used.")
    DIFFERENT_STORE = "different_store", _("The job store is not the one that this run is for.")
    EXPORT = "export", _("The export could not be written or read, so this batch was left alone.")
    EXPORT_GONE = "export_gone", _("The export has been removed.")
    POLICY_GONE = "policy_gone", _("Its policy was disabled, lengthened or removed.")
    NOT_APPROVED = "not_approved", _("No valid approval is on record for it.")
    OTHER_STORES_POLICY = "approved_for_another_store", _("Its policy was approved for another job store.")
    STOOD_TOO_LONG = "stood_too_long", _("It stood stopped for longer than an approval lasts.")
    ALLOWANCE = "allowance", _("It would exceed the daily allowance of rows purged without approval.")
    BUG = "bug", _("The console met an unexpected error. The worker's log has the details.")


_PRESSURES = (Cause.QUEUE_LATE, Cause.LOG_FULL)


def over_limit(figure: float, limit: int) -> str:
    """The detail of a wait on pressure. It is stored as figures, so that each reader gets their language."""
    return f"{figure:.0f} > {limit}"


def detail_in_words(cause: str, detail: str) -> str:
    figures = [int(figure) for figure in re.findall(r"[0-9]+", detail)] if cause in _PRESSURES else []
    if len(figures) != 2:
        return detail
    if cause == Cause.LOG_FULL:
        return _("It is %(used)d%% full, and the limit is %(limit)d%%.") % {
            "used": figures[0],
            "limit": figures[1],
        }
    lag, limit = map(_length_in_words, figures)
    return _("Its oldest due job is late by %(lag)s, and the limit is %(limit)s.") % {
        "lag": lag,
        "limit": limit,
    }


def _length_in_words(seconds: int) -> str:
    if seconds < 600:  # in whole minutes, a lag could read the same as its limit
        return ngettext("%(count)d second", "%(count)d seconds", seconds) % {"count": seconds}
    now = timezone.now()
    return timesince(now, now + timedelta(seconds=seconds))


class Halt(Exception):
    """The run fails."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(f"{cause.label} {detail}".strip())
        self.cause, self.detail = cause, detail


class Wait(Exception):
    """The run goes on later. With no cause it is only resting between batches."""

    def __init__(self, cause: Cause | None, seconds: float, detail: str = "") -> None:
        super().__init__(cause)
        self.cause, self.seconds, self.detail = cause, seconds, detail


class Superseded(Exception):
    """This worker must stop: the run was stopped, or its lease or the table's epoch has moved on."""


class StartAgain(Exception):
    """The rules changed between a batch's read and its intent."""


class Exhausted(Exception):
    """Nothing is left to do."""
