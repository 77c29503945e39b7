"""The manual's account of which policy decides a row, in plain code that shares nothing with the product."""

from datetime import timedelta
from math import ceil

CONDITIONS = ("queue", "type", "failure_reason")


def span(period):
    if period == "forever":
        return timedelta.max
    amount, unit = int(period[:-1]), period[-1]
    return timedelta(hours=amount if unit == "h" else 24 * ceil(amount * (365.25 if unit == "y" else 1)))


def _conditions(terms):
    given = {(name, terms.get(name)) for name in CONDITIONS if terms.get(name) is not None}
    return {(name, value.lower() if isinstance(value, str) else value) for name, value in given}


def having_a_say(policies, row):
    """Policies and the row are dicts in the API's words."""
    matching = [each for each in policies if _conditions(each) <= _conditions(row)]
    return [
        each for each in matching if not any(_conditions(each) < _conditions(other) for other in matching)
    ]


def deciding(policies, row, minimum):
    """The policies that may delete the row, and the age at which they may."""
    rest = having_a_say(policies, row)
    periods = [
        max(span(each["keep"]), timedelta() if each.get("waive_minimum") else minimum) for each in rest
    ]
    if not rest or not all(each.get("enabled", True) for each in rest) or max(periods) == timedelta.max:
        return [], None
    return [each for each, period in zip(rest, periods, strict=True) if period == max(periods)], max(periods)


def copy_span(policies, row, table, usual):
    """How long the row's export stays. None if it has none. A DLQ row is always exported."""
    exporting = [each for each in having_a_say(policies, row) if table == "dlq" or each.get("export")]
    spans = [span(each["export_keep"]) if each.get("export_keep") else usual for each in exporting]
    return max([*spans, usual] if table == "dlq" else spans, default=None)


def is_held(holds, row):
    """A hold is its filter, with `younger_than` if it has that. The row has an `id` and an `age`."""
    parts = {"queues": "queue", "types": "type", "failure_reasons": "failure_reason", "ids": "id"}
    return any(
        row["age"] < span(hold.get("younger_than", "forever"))
        and all(
            str(row[own]).lower() in {str(one).lower() for one in hold[part]}
            for part, own in parts.items()
            if part in hold
        )
        for hold in holds
    )
