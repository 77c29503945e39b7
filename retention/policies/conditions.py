"""What a policy asks of a row: its queue, its job type and its failure reason, or any few of them."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from django.utils.translation import gettext as _

from retention.store.chokaq import reason_name
from retention.store.filters import Filter, fold
from retention.store.tables import Table


class Conditions(NamedTuple):
    """None asks nothing. Compare them only once they are `folded`."""

    queue: str | None = None
    type: str | None = None
    failure_reason: int | None = None

    @property
    def are_none(self) -> bool:
        """True of a table's default. A reason can be 0, so truth would not tell."""
        return self == Conditions()

    def folded(self) -> "Conditions":
        queue, kind = (fold(name) if name else None for name in self[:2])
        return Conditions(queue, kind, self.failure_reason)

    def narrows(self, other: "Conditions") -> bool:
        """Whether these are all of the other's, and more."""
        return self != other and all(theirs in (None, ours) for ours, theirs in zip(self, other, strict=True))

    def joined(self, other: "Conditions") -> "Conditions | None":
        """What a row that meets both is like. None if there can be no such row."""
        pairs = list(zip(self, other, strict=True))
        if any(None not in pair and pair[0] != pair[1] for pair in pairs):
            return None
        return Conditions._make(theirs if ours is None else ours for ours, theirs in pairs)

    def beyond(self, other: "Conditions") -> "Conditions":
        """Those of these that are about something which the other leaves open."""
        pairs = zip(self, other, strict=True)
        return Conditions._make(ours if theirs is None else None for ours, theirs in pairs)

    def subsets(self) -> Iterator["Conditions"]:
        """Every set of conditions that a row like this meets."""
        choices = ((None,) if value is None else (value, None) for value in self)
        return map(Conditions._make, product(*choices))

    def as_filter(self) -> Filter:
        return Filter(
            queues=() if self.queue is None else (self.queue,),
            types=() if self.type is None else (self.type,),
            failure_reasons=() if self.failure_reason is None else (self.failure_reason,),
        )


def conditions_in_words(conditions: Conditions) -> str:
    reason = None if conditions.failure_reason is None else reason_name(conditions.failure_reason)
    parts = (
        (_("queue %(name)s"), conditions.queue),
        (_("type %(name)s"), conditions.type),
        (_("reason %(name)s"), reason),
    )
    return ", ".join(text % {"name": name} for text, name in parts if name) or _("default")


def scope_in_words(table: str, conditions: Conditions) -> str:
    return f"{Table(table).label}, {conditions_in_words(conditions)}"
