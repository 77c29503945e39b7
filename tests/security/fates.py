"""The witness's own reading of the policies, in plain code that shares nothing with the product's."""

from datetime import timedelta
from itertools import product
from math import ceil
from typing import NamedTuple

QUEUES = ("mail", "billing", "reports")
TYPES = ("SendMail", "Ping")
REASONS = (0, 1)
NEVER, NO_TIME = timedelta.max, timedelta()


class Kind(NamedTuple):
    table: str
    queue: str
    type: str
    reason: int | None


KINDS = [
    *(Kind("dlq", *parts) for parts in product(QUEUES, TYPES, REASONS)),
    *(Kind("archive", *parts, None) for parts in product(QUEUES, TYPES)),
]


def span(period):
    if period == "forever":
        return NEVER
    amount, unit = int(period[:-1]), period[-1]
    return timedelta(hours=amount) if unit == "h" else timedelta(ceil(amount * {"d": 1, "y": 365.25}[unit]))


def waiver_of(policy):
    return policy.pk, policy.approval_id


class Fates:
    """`lapsed` holds each waiver that stood when its minimum was raised."""

    def __init__(self, policies, lapsed):
        self.waived = {each for each in policies if each.waive_minimum and waiver_of(each) not in lapsed}
        self._saying = {}
        for kind in KINDS:
            facts = _facts(*kind[1:])
            asked = {each: _facts(*each.conditions) for each in policies if each.table == kind.table}
            matching = {each: wants for each, wants in asked.items() if wants <= facts}
            self._saying[kind] = [
                each
                for each, wants in matching.items()
                if not any(wants < more for more in matching.values())
            ]

    def keep(self, kind, minimum):
        return max((self._keep(policy, minimum) for policy in self._saying[kind]), default=NEVER)

    def deciding(self, kind, minimum):
        return [each for each in self._saying[kind] if self._keep(each, minimum) == self.keep(kind, minimum)]

    def promise(self, kind):
        return max(
            (span(each.export_keep) for each in self._saying[kind] if each.export_keep), default=NO_TIME
        )

    def _keep(self, policy, minimum):
        if not policy.enabled:
            return NEVER
        return span(policy.keep) if policy in self.waived else max(span(policy.keep), minimum)


def _facts(queue, type, reason):
    parts = {"queue": queue and queue.lower().rstrip(), "type": type and type.lower(), "reason": reason}
    return {(name, value) for name, value in parts.items() if value is not None}
