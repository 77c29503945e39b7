"""The failures that every dialect meets, in one wording."""

from django.utils.translation import gettext as _

from retention.store.errors import (
    RowsLocked,
    StoreError,
    StoreMisshapen,
    StoreReadOnly,
    StoreTimeout,
    StoreUnavailable,
)


class Constrained(StoreError):
    """A constraint refused a write. The writer knows whether that was a delete."""


def unreachable(cause: str, password: str = "") -> StoreUnavailable:
    """Before the first statement a driver has seen no row, so its own words are safe, less the password."""
    line = (cause.replace(password, "***") if password else cause).strip().partition("\n")[0]
    return StoreUnavailable(
        _("The job store cannot be reached: %(cause)s") % {"cause": " ".join(line.split())}
    )


def link_lost() -> StoreUnavailable:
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
