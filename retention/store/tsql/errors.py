"""SQL Server's errors as ours. No message of the server's is repeated: some quote the row."""

import re

from retention.store.errors import LockLost, Mismatch, StoreError
from retention.store.sql import failures

# Thrown by our own batches.
LOCK_LOST, MISMATCH = 51_001, 51_002

_DUPLICATE_KEY = {2601, 2627}
_CONSTRAINT = 547  # a foreign key or a check
_LOCKED = {1205, 1222}  # a deadlock, a lock timeout
_FORBIDDEN = {229, 230, 262, 297, 300, 371, 916, 2760, 3906, 15247}
_MISSING = {207, 208}
# Microsoft's list of transient errors; then a dirty read that lost its place, and no memory, space or log.
_TRANSIENT = {615, 926, 4060, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920}
_TRANSIENT |= {601, 701, 1101, 1105, 1204, 8645, 9002}

# mssql-python gives neither the number nor the SQLSTATE, only its own name for the latter.
_STATES = {
    "Timeout expired": "HYT00",
    "Base table or view not found": "42S02",
    "Column not found": "42S22",
    "Serialization failure": "40001",
}
# While it compiles, a statement can wait for a lock on the table's definition, and 1222 has no SQLSTATE.
# The other wordings are Babelfish's, which gives these errors no number.
_LOCK_TIMEOUT = re.compile(r"Lock request time out|canceling statement due to lock timeout")
_NO_SUCH_NAME = re.compile(r"\](relation|column) \S+( of relation \S+)? does not exist")


def by_number(number: int) -> StoreError:
    """For an error that the batch caught itself."""
    if number == LOCK_LOST:
        return LockLost()
    if number == MISMATCH or number in _DUPLICATE_KEY:
        return Mismatch()
    if number == _CONSTRAINT:
        return failures.constrained()
    if number in _LOCKED:
        return failures.locked()
    if number in _FORBIDDEN:
        return failures.forbidden()
    if number in _MISSING:
        return failures.missing()
    return failures.overloaded(number) if number in _TRANSIENT else failures.refused(number)


def by_state(error: Exception, time_limit: float) -> StoreError:
    """For what T-SQL cannot catch: the client's timeout, and a statement that does not compile."""
    if name := getattr(error, "driver_error", None):
        state = _STATES.get(name, name)
    else:
        state = str(error.args[0]) if error.args else ""
        state = state if re.fullmatch(r"\w{5}", state) else type(error).__name__
    if state == "HYT00":
        return failures.timed_out(time_limit)
    if state == "40001" or _LOCK_TIMEOUT.search(str(error)):
        return failures.locked()
    if state in ("42S02", "42S22") or _NO_SUCH_NAME.search(str(error)):
        return failures.missing()
    return failures.refused(state)
