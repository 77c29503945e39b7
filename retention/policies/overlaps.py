"""Where a policy meets the table's others, and which of them decides there."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _

from retention.policies.conditions import Conditions
from retention.policies.rules import Fate, Rule, Rules
from retention.policies.wording import fate_in_words, rows_in_words


@dataclass(frozen=True)
class Overlap:
    own: Rule
    other: Rule
    rows: Conditions  # that both match
    fate: Fate

    @property
    def is_lost(self) -> bool:
        return self.own not in self.fate.deciding

    @property
    def is_wider(self) -> bool:
        return self.own.conditions.narrows(self.other.conditions)

    @property
    def relation(self) -> str:
        """Of the other policy to this one, as the API spells it."""
        if self.is_wider:
            return "wider"
        return "narrower" if self.other.conditions.narrows(self.own.conditions) else "crossing"

    @property
    def sentence(self) -> str:
        deciding = self.fate.deciding
        if self.is_wider:
            return _("This policy is narrower, so that one has no say in its rows.")
        if not (self.own in deciding or self.other in deciding):
            text = _("%(rows)s stay %(period)s: a third policy decides.")
        elif self.other.conditions.narrows(self.own.conditions):
            text = _("%(rows)s stay %(period)s: that policy is narrower.")
        elif self.own in deciding and self.other in deciding:
            text = _("%(rows)s stay %(period)s: the two policies agree.")
        elif not deciding[0].policy.enabled:
            text = _("%(rows)s stay %(period)s: a disabled policy keeps its rows.")
        elif self.is_lost:
            text = _("%(rows)s stay %(period)s: that policy is longer.")
        else:
            text = _("%(rows)s stay %(period)s: this policy is longer.")
        rows = rows_in_words(self.rows, self.own.policy.table)
        return text % {"rows": rows, "period": fate_in_words(self.fate)}

    @property
    def settling_url(self) -> str:
        """To write the policy that names both, unless one of the two does."""
        if self.rows.folded() in (self.own.conditions, self.other.conditions):
            return ""
        given = {name: value for name, value in self.rows._asdict().items() if value is not None}
        return f"{reverse('policies:new')}?{urlencode({'table': self.own.policy.table, **given})}"


def overlaps(rules: Rules, own: Rule) -> list[Overlap]:
    """First those that take rows away from it, and last those that it overrides."""
    wider = [other for other in rules if own.conditions.narrows(other.conditions)]
    found = []
    for other in (*rules.rivals(own), *rules.narrower(own), *wider):
        ours, theirs = own.policy.conditions, other.policy.conditions
        rows = ours.joined(theirs.beyond(ours))
        assert rows
        found.append(Overlap(own, other, rows, rules.fate(rows)))
    return sorted(found, key=lambda each: (each.is_wider, not each.is_lost))
