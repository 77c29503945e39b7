"""What a change of policies takes away from rows. It is judged by their fates, whichever policy changed.

Each measure is compared on its own, so no chain of steps lowers one unless some step does. That is why a
promised copy counts even while its rows are never deleted: else disabling a policy would hide its removal.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any, Self

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.stored import Stored
from retention.core.periods import FOREVER, keep_in_words, longest, span_of
from retention.policies.conditions import Conditions, conditions_in_words
from retention.policies.rules import NEVER, Fate, Rule, Rules, kinds_told_apart
from retention.store.tables import Table

# More would not be read, and two hundred policies can tell thousands of kinds apart.
MOST_NAMED = 10


class Sort(StrEnum):
    UNDER_MINIMUM = "under_minimum"
    SHORTER_COPY = "shorter_copy"
    SOONER = "sooner"  # only in the DLQ


@dataclass(frozen=True)
class Loosening(Stored):
    table: str
    kind: Conditions  # None stands for any value that no policy names
    sort: Sort
    before: str  # periods, as a policy spells them
    after: str | None  # None when no copy is promised any more

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return super().read({**stored, "kind": Conditions(**stored["kind"]), "sort": Sort(stored["sort"])})

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"kind": self.kind._asdict(), "sort": self.sort.value}

    @property
    def sentence(self) -> str:
        if self.sort == Sort.SHORTER_COPY and self.after:
            text = _("%(rows)s: exports stay %(after)s instead of %(before)s")
        elif self.sort == Sort.SHORTER_COPY:
            text = _("%(rows)s: exports are no longer promised for %(before)s")
        elif self.sort == Sort.UNDER_MINIMUM:
            text = _("%(rows)s: jobs stay %(after)s instead of %(before)s, which is under the minimum")
        else:
            text = _("%(rows)s: jobs stay %(after)s instead of %(before)s")
        return text % {
            "rows": f"{Table(self.table).label}, {conditions_in_words(self.kind)}",
            "before": keep_in_words(self.before),
            "after": self.after and keep_in_words(self.after),
        }


def loosenings(before: Rules, after: Rules, *, within: Conditions | None = None) -> list[Loosening]:
    """All that needs a second person, gravest and widest first."""
    queues, types = (_spellings(part, [*before, *after]) for part in ("queue", "type"))
    found: list[Loosening] = []
    for kind in _kinds_affected(before, after, within):
        spelt = kind._replace(queue=queues.get(kind.queue, kind.queue), type=types.get(kind.type, kind.type))
        found += _judge(after, spelt, before.fate(kind), after.fate(kind))
    return sorted(found, key=_order)


def any_row_goes_sooner(before: Rules, after: Rules, *, within: Conditions | None = None) -> bool:
    """On any table, so it is true of more than needs approval."""
    kinds = _kinds_affected(before, after, within)
    return any(after.fate(kind).span < before.fate(kind).span for kind in kinds)


def goes_further(then: tuple[Rules, Rules], now: tuple[Rules, Rules], changed: Conditions) -> bool:
    """Whether a change to one policy does more now than it did then. Each pair is before it and after it."""
    changed = changed.folded()
    is_removal = all(rule.conditions != changed for rule in now[1])
    for kind in _kinds_affected(then[0], now[0], changed):
        (old_start, old_end), (start, end) = ([rules.fate(kind) for rules in pair] for pair in (then, now))
        if _deletes(changed, end) and not _deletes(changed, old_end):
            return True
        newly_exposed = is_removal and old_end.span >= old_start.span
        if end.span < start.span and (end.span < old_end.span or newly_exposed):
            return True
        lost = max(old_start.promised_copy - old_end.promised_copy, timedelta())
        if start.promised_copy - end.promised_copy > lost:
            return True
    return False


def told_once(found: Iterable[Loosening]) -> list[Loosening]:
    """Without those that only repeat, for fewer rows or less gravely, what another says."""
    said = {(each.table, each.kind, each.sort, each.before, each.after): each for each in found}
    under_minimum = {(table, kind) for table, kind, sort, *_periods in said if sort == Sort.UNDER_MINIMUM}
    return [
        each
        for (table, kind, *what), each in said.items()
        if not any((table, wider, *what) in said for wider in kind.subsets() if wider != kind)
        and not (each.sort == Sort.SOONER and (table, kind) in under_minimum)
    ]


def loosenings_in_words(found: list[Loosening], total: int | None = None) -> list[str]:
    """The first few. `total` is for a list that was cut short before it was stored."""
    sentences = [each.sentence for each in found[:MOST_NAMED]]
    if more := (total or len(found)) - len(sentences):
        text = ngettext("%(count)d more loosening", "%(count)d more loosenings", more)
        sentences.append(text % {"count": more})
    return sentences


def _kinds_affected(before: Rules, after: Rules, within: Conditions | None) -> set[Conditions]:
    """Those of `kinds_told_apart` in which a policy that differs can have a say. All would take too long."""
    start = (within or Conditions()).folded()
    differing = {conditions for conditions, *_rest in set(map(_effect, before)) ^ set(map(_effect, after))}
    kinds = set()
    for conditions in differing:
        if conditions.are_none:
            kinds.add(start)  # every other policy narrows the default
        elif meeting := conditions.joined(start):
            kinds |= kinds_told_apart(before, after, within=meeting)
    return kinds


def _spellings(part: str, rules: list[Rule]) -> dict[str | None, str | None]:
    """From a folded name to the name as a policy has it."""
    return {getattr(rule.conditions, part): getattr(rule.policy.conditions, part) for rule in rules}


def _effect(rule: Rule) -> tuple[Conditions, timedelta, timedelta, timedelta]:
    return rule.conditions, rule.span, rule.policy.span, rule.promised_copy


def _judge(rules: Rules, kind: Conditions, old: Fate, new: Fate) -> Iterator[Loosening]:
    table = rules.table.value
    if new.span < min(old.span, rules.safeguards.minimum_for(table)):
        yield Loosening(table, kind, Sort.UNDER_MINIMUM, _period(old), _period(new))
    if old.export_keep and new.promised_copy < old.promised_copy:
        yield Loosening(table, kind, Sort.SHORTER_COPY, old.export_keep, new.export_keep)
    if table != Table.DLQ:
        return
    if new.span < old.span:
        yield Loosening(table, kind, Sort.SOONER, _period(old), _period(new))
    # Today's minimum may hide a shorter keep, which would act once the minimum came down.
    elif span_of(_written(new)) < span_of(_written(old)):
        yield Loosening(table, kind, Sort.SOONER, _written(old), _written(new))


def _period(fate: Fate) -> str:
    if fate.span == NEVER:
        return FOREVER
    rule = fate.deciding[0]
    return rule.policy.keep if rule.minimum_days is None else f"{rule.minimum_days}d"


def _written(fate: Fate) -> str:
    keeps = (rule.policy.keep if rule.policy.enabled else FOREVER for rule in fate.rules)
    return longest(keeps) or FOREVER


def _deletes(conditions: Conditions, fate: Fate) -> bool:
    return fate.span != NEVER and any(rule.conditions == conditions for rule in fate.deciding)


def _order(loosening: Loosening) -> tuple[int, int, str]:
    return list(Sort).index(loosening.sort), -loosening.kind.count(None), repr(loosening.kind)
