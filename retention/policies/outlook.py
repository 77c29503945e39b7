"""What will become of one row: which policy decides, why the others do not, and when it will go."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from retention.holds.coverage import holds_over
from retention.holds.models import Hold
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.rules import NEVER, Fate, Rule, Rules
from retention.policies.schedules import times_after
from retention.policies.services import reasons_to_renew
from retention.store.rows import Row, from_stamp


class Prospect(StrEnum):
    """The first of these that is true."""

    HELD = "held"  # until someone releases it
    NO_POLICY = "no_policy"
    DISABLED = "disabled"
    FOREVER = "forever"
    NEEDS_RENEWAL = "needs_renewal"
    WHEN_ASKED = "when_asked"
    SCHEDULED = "scheduled"


class Holding(NamedTuple):
    hold: Hold
    until: datetime | None  # when it lets go of this row by itself


class Overruled(NamedTuple):
    """A policy that matches the row, and does not decide."""

    rule: Rule
    by: Rule
    narrowed: bool  # or else outlasted


@dataclass(frozen=True)
class Outlook:
    row: Row
    fate: Fate
    matching: list[Rule]
    holdings: list[Holding]

    @property
    def policies(self) -> list[Policy]:
        """Those that may delete it, holds aside."""
        return [] if self.fate.span == NEVER else [rule.policy for rule in self.fate.deciding]

    @property
    def overruled(self) -> Iterator[Overruled]:
        deciding = self.fate.deciding
        for rule in self.matching:
            if rule not in deciding:
                narrower = [other for other in self.fate.rules if other.conditions.narrows(rule.conditions)]
                yield Overruled(rule, max(narrower or deciding, key=lambda each: each.span), bool(narrower))

    @property
    def goes_at(self) -> datetime | None:
        """When it passes its cutoff, holds aside."""
        with suppress(OverflowError):  # as for a row that is kept for ever
            return from_stamp(self.row.at) + self.fate.span
        return None

    @property
    def is_due(self) -> bool:
        return self.goes_at is not None and self.goes_at <= timezone.now()

    @property
    def copy_span(self) -> timedelta | None:
        """How long a cleanup's export of it would stay. None if there would be none."""
        return (self.policies and self.fate.copy_span) or None

    @cached_property
    def prospect(self) -> Prospect:
        if any(holding.until is None for holding in self.holdings):
            return Prospect.HELD
        if not self.fate.rules:
            return Prospect.NO_POLICY
        if self.goes_at is None:
            is_meant = any(rule.policy.enabled for rule in self.fate.deciding)
            return Prospect.FOREVER if is_meant else Prospect.DISABLED
        if not self._working:
            return Prospect.NEEDS_RENEWAL
        return Prospect.SCHEDULED if self.run_at else Prospect.WHEN_ASKED

    @cached_property
    def run_at(self) -> datetime | None:
        """The first scheduled run that finds it past its cutoff and under no hold."""
        waits = [self.goes_at, *(holding.until for holding in self.holdings)]
        if None in waits:
            return None
        free_at = max(timezone.now(), *filter(None, waits))
        return min(_first_runs(self._working, free_at), default=None)

    @cached_property
    def _working(self) -> list[Policy]:
        return [policy for policy in self.policies if not reasons_to_renew(policy)]


def _first_runs(policies: Iterable[Policy], moment: datetime) -> Iterator[datetime]:
    for policy in policies:
        # The calendar ends with the year 9999, and a row may be dated anything.
        with suppress(OverflowError, ValueError):
            if policy.schedule and (at := next(times_after(policy.schedule, policy.time_zone, moment), None)):
                yield at


def outlook_of(table: str, row: Row, rules: Rules | None = None) -> Outlook:
    """For a page of rows, read the table's rules once and pass them."""
    rules = rules or Rules.of(table)
    kind = Conditions(row.queue, row.type, row.reason).folded()
    met = set(kind.subsets())
    matching = [rule for rule in rules if rule.conditions in met]
    holdings = [Holding(hold, hold.covers_until(row)) for hold in holds_over(table, row)]
    return Outlook(row, rules.fate(kind), matching, holdings)
