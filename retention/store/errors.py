"""What can go wrong in the job store.

Each message is one line, fit to show and to log: never a password, a payload or a job's error text.
"""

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
