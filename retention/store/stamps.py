"""Times as the job store keeps them.

SQL Server keeps seven decimals and Python six, so a time read through a driver equals nothing in the
table. Times therefore travel as text, which also sorts correctly.
"""

from datetime import UTC, datetime
from typing import TypeAlias

# UTC, always in the form "2026-01-31 23:59:59.1234567".
Stamp: TypeAlias = str


def to_stamp(moment: datetime) -> Stamp:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds") + "0"


def from_stamp(stamp: Stamp) -> datetime:
    """For display and arithmetic only: the seventh decimal is lost."""
    return datetime.fromisoformat(stamp[:26]).replace(tzinfo=UTC)
