"""What can go wrong in the job store.

Each message is one line, fit to show and to log: never a password, a payload or a job's error text.
"""

from django.utils.translation import gettext as _

from retention.core.errors import ExpectedFailure


class StoreError(ExpectedFailure):
    """Any failure of the job store. Raised as is for those that a retry will not cure."""

    code = "store_unavailable"


class StoreNotConfigured(StoreError):
    """RETENTION_STORE_URL is unset or unusable, or its driver is not installed."""


class StoreMisshapen(StoreError):
    """A table or column that the queue should have made is missing."""


class StoreReadOnly(StoreError):
    """The login may not make this change. Nothing was changed."""


class StoreUnavailable(StoreError):
    """Down, unreachable or overloaded: worth retrying. After a write, its outcome is unknown."""


class StoreTimeout(StoreUnavailable):
    """A statement ran past its time limit. A write may still have been committed."""


class RowsLocked(StoreUnavailable):
    """A lock timeout or a deadlock. The transaction was rolled back."""


class LockLost(StoreUnavailable):
    """This connection no longer holds the table's lock. Nothing was changed."""


class TableBusy(StoreError):
    """Another session holds the table's lock."""

    def __init__(self, message: str, holder: str = "") -> None:
        super().__init__(message)
        self.holder = holder  # names the session, where the engine tells


class RowsReferenced(StoreError):
    """A foreign key refused a delete, which was rolled back."""


class Mismatch(StoreError):
    """A delete would not have removed exactly the intended rows, and was rolled back."""


class Constrained(StoreError):
    """A constraint refused a write. The writer knows whether that was a delete."""


def unreachable(cause: str, password: str = "") -> StoreUnavailable:
    """Before the first statement a driver has seen no row, so its own words are safe, less the password."""
    line = (cause.replace(password, "***") if password else cause).strip().partition("\n")[0]
    return StoreUnavailable(
        _("The job store cannot be reached: %(cause)s") % {"cause": " ".join(line.split())}
    )


def connection_lost() -> StoreUnavailable:
    return StoreUnavailable(_("The connection to the job store was lost."))


def overloaded(code: object) -> StoreUnavailable:
    return StoreUnavailable(_("The job store is busy or out of space (error %(code)s).") % {"code": code})


def timed_out(seconds: float) -> StoreTimeout:
    return StoreTimeout(_("The job store did not answer within %(seconds)g s.") % {"seconds": seconds})


def still_mute() -> StoreUnavailable:
    return StoreUnavailable(
        _("The job store has left many connections unanswered. The console tries again once they end.")
    )


def locked() -> RowsLocked:
    return RowsLocked(_("Another transaction has locked rows of the job store."))


def forbidden() -> StoreReadOnly:
    return StoreReadOnly(
        _("The job store refused this login. Run check_store to see which permission it lacks.")
    )


def missing() -> StoreMisshapen:
    return StoreMisshapen(
        _(
            "The job store lacks one of the queue's tables or columns."
            " Check RETENTION_STORE_URL and RETENTION_STORE_SCHEMA, then run check_store."
        )
    )


def constrained() -> Constrained:
    return Constrained(
        _("A constraint that was added to the queue's tables refused the change, so nothing was changed.")
    )


def refused(code: object) -> StoreError:
    return StoreError(_("The job store refused a statement (error %(code)s).") % {"code": code})
