"""What a set would change, whether that needs a second person, and what they must be told."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.canonical import digest_of
from approvals.stored import Stored
from retention.core.periods import span_of
from retention.policies.conditions import Conditions, scope_in_words
from retention.policies.loosening import MOST_NAMED, Loosening, loosenings, loosenings_in_words, told_once
from retention.policies.models import Policy
from retention.policies.previews import Tally
from retention.policies.rules import NEVER, Rules, kinds_told_apart
from retention.policies.services import always_needs_approval, is_for_another_store
from retention.policies.terms import Terms, as_if_approved, with_terms
from retention.policy_sets.checking import Key, key_of
from retention.policy_sets.files import place_of, without_defaults
from retention.safeguards.models import Safeguards
from retention.store import additions
from retention.store.additions import Losses
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.pin import pinned
from retention.store.tables import Table


@dataclass(frozen=True)
class Change:
    before: Terms | None  # None for a new policy
    after: Terms | None  # None for one that is removed
    needs_approval: bool = False

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        before, after = (stored[side] and Terms.read(stored[side]) for side in ("before", "after"))
        return cls(before, after, stored["needs_approval"])

    def as_json(self) -> dict[str, Any]:
        before, after = (terms and without_defaults(terms) for terms in (self.before, self.after))
        return {"before": before, "after": after, "needs_approval": self.needs_approval}

    @property
    def whole(self) -> Terms:
        terms = self.after or self.before
        assert terms
        return terms

    @property
    def scope(self) -> str:
        return scope_in_words(self.whole.table, self.whole.conditions)


@dataclass(frozen=True)
class Plan(Stored):
    """It is also the terms of the request, where one is needed."""

    changes: list[Change]
    unchanged: int
    policies_digest: str  # of every policy as it stood
    store: dict[str, Any] | None = None  # the job store's identity, if one was pinned
    minimum_days: dict[str, int] = field(default_factory=dict)  # of each table that it changes
    losses: dict[str, Losses] = field(default_factory=dict)  # what each table's exports would lack
    loosenings: list[dict[str, Any]] = field(default_factory=list)  # the first few
    loosening_count: int = 0
    shortened: list[str] = field(default_factory=list)  # the tables, besides the DLQ, whose rows lose out
    renewed: int = 0  # changed policies that were approved for another job store

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return super().read({**stored, "changes": [Change.read(each) for each in stored["changes"]]})

    def as_json(self) -> dict[str, Any]:
        return asdict(replace(self, changes=[])) | {
            "changes": [each.as_json() for each in self.changes],
            # The history finds any request's waiver under this key.
            "waive_minimum": any(each.after and each.after.waive_minimum for each in self.changes),
        }

    @property
    def needs_approval(self) -> bool:
        return any(change.needs_approval for change in self.changes)

    @property
    def tables(self) -> list[str]:
        return sorted(self.minimum_days)

    @property
    def created(self) -> list[Change]:
        return [change for change in self.changes if not change.before]

    @property
    def edited(self) -> list[Change]:
        return [change for change in self.changes if change.before and change.after]

    @property
    def removed(self) -> list[Change]:
        return [change for change in self.changes if not change.after]

    def sides(self, table: str) -> tuple[Rules, Rules]:
        """The table's policies as they are, and as they would be."""
        rules = Rules.of(table)
        return rules, _changed(rules, self.changes, approved=self.needs_approval)

    def unmatched(self, store: JobStore) -> list[Change]:
        """The new policies that name a queue or a type, and match no row now. One may be misspelt."""
        named = [each for each in self.created if each.whole.queue or each.whole.type]
        met = {
            (table, conditions)
            for table in {each.whole.table for each in named}
            for kind in Tally(store, Selection(Table(table)), (), held_too=True).kinds
            for conditions in kind.subsets()
        }
        return [each for each in named if key_of(each.whole) not in met]

    def warnings(self) -> list[str]:
        if not self.needs_approval:
            return []
        found, removed = [], len(self.removed)
        if removed == len(self.changes) and not self.unchanged:
            found.append(_("Removes every policy"))
        elif removed:
            text = ngettext("Removes %(count)d policy", "Removes %(count)d policies", removed)
            found.append(text % {"count": removed})
        if count := sum(bool(change.after and change.after.waive_minimum) for change in self.changes):
            text = ngettext(
                "%(count)d policy waives the minimum", "%(count)d policies waive the minimum", count
            )
            found.append(text % {"count": count})
        if count := sum(_drops_export(change) for change in self.edited):
            text = ngettext("%(count)d policy stops exporting", "%(count)d policies stop exporting", count)
            found.append(text % {"count": count})
        for table in self.shortened:
            text = _("%(table)s: some rows go sooner, or leave a shorter copy")
            found.append(text % {"table": Table(table).label})
        if self.renewed:
            text = ngettext(
                "Renews %(count)d policy that was approved for another job store",
                "Renews %(count)d policies that were approved for another job store",
                self.renewed,
            )
            found.append(text % {"count": self.renewed})
        found += loosenings_in_words([Loosening.read(each) for each in self.loosenings], self.loosening_count)
        return found + [words for losses in self.losses.values() for words in additions.in_words(losses)]


def digest_of_policies(policies: Iterable[Policy]) -> str:
    in_order = sorted(policies, key=lambda policy: policy.pk)
    return digest_of([[each.pk, each.terms(), each.waived_days, each.approval_id] for each in in_order])


def make_plan(existing: Mapping[Key, Policy], wanted: Mapping[Key, Terms]) -> Plan:
    safeguards, standing = Safeguards.current(), {key: Terms.of(each) for key, each in existing.items()}
    pairs = (Change(standing.get(key), wanted.get(key)) for key in {*standing, *wanted})
    changes = sorted((each for each in pairs if each.before != each.after), key=lambda c: place_of(c.whole))
    tables = [
        Rules(table, (policy for policy in existing.values() if policy.table == table), safeguards)
        for table in sorted({change.whole.table for change in changes})
    ]
    effects = [_Effect.of(rules, _changed(rules, changes, approved=False)) for rules in tables]
    blamed = {key for effect in effects for key in effect.blamed()}
    plan = Plan(
        [
            replace(change, needs_approval=key_of(change.whole) in blamed or _loosens(change, safeguards))
            for change in changes
        ],
        unchanged=len(wanted) - sum(change.after is not None for change in changes),
        policies_digest=digest_of_policies(existing.values()),
        minimum_days={rules.table.value: safeguards.minimum_for(rules.table).days for rules in tables},
    )
    if not plan.needs_approval:
        return plan
    # An approval covers the whole of each policy that it changes, a waiver that had lapsed included.
    if any(change.after and change.after.waive_minimum for change in changes):
        effects = [_Effect.of(rules, _changed(rules, changes, approved=True)) for rules in tables]
    found = told_once(each for effect in effects for each in effect.loosenings)
    exporting = {
        terms.table
        for change in changes
        if (terms := change.after) and (terms.export or terms.table == Table.DLQ)
    }
    return replace(
        plan,
        store=asdict(identity) if (identity := pinned()) else None,
        losses={table: losses for table in sorted(exporting) if (losses := additions.known_losses(table))},
        loosenings=[each.as_json() for each in found[:MOST_NAMED]],
        loosening_count=len(found),
        shortened=[effect.before.table.value for effect in effects if effect.shortened],
        renewed=sum(is_for_another_store(existing[key_of(change.whole)]) for change in plan.edited),
    )


def _changed(rules: Rules, changes: Iterable[Change], *, approved: bool) -> Rules:
    policies = {rule.conditions: rule.policy for rule in rules}
    for change in (change for change in changes if change.whole.table == rules.table):
        old = policies.pop(conditions := change.whole.conditions.folded(), None)
        if change.after and approved:
            policies[conditions] = as_if_approved(change.after, rules.safeguards)
        elif change.after:
            edited = Policy(waived_days=old.waived_days if old else None)
            policies[conditions] = with_terms(edited, change.after)
    return Rules(rules.table, policies.values(), rules.safeguards)


def _loosens(change: Change, safeguards: Safeguards) -> bool:
    """By its own terms. A slip in a file is easier to miss than one in a form, so a set is held to more."""
    before, after = change.before, change.after
    if after is None or always_needs_approval(before, after, safeguards):
        return True
    return before is not None and (span_of(after.keep) < span_of(before.keep) or _drops_export(change))


def _drops_export(change: Change) -> bool:
    return bool(change.before and change.after and change.before.export > change.after.export)


@dataclass(frozen=True)
class _Effect:
    """What the set takes away from the rows of one table."""

    before: Rules
    after: Rules
    loosenings: list[Loosening]
    shortened: set[Conditions]

    @classmethod
    def of(cls, before: Rules, after: Rules) -> Self:
        return cls(before, after, loosenings(before, after), set(_shortened(before, after)))

    def blamed(self) -> Iterator[Key]:
        """The policies that have a say, on either side, in those rows."""
        for kind in {each.kind for each in self.loosenings} | self.shortened:
            for rule in (*self.before.fate(kind).rules, *self.after.fate(kind).rules):
                yield self.before.table.value, rule.conditions


def _shortened(before: Rules, after: Rules) -> Iterator[Conditions]:
    """Rows that a policy spoke for, and that would go sooner or leave a shorter copy.

    A narrower policy shortens a wider one as surely as an edit does. In the DLQ, all that is a loosening.
    """
    for kind in kinds_told_apart(before, after) if before.table != Table.DLQ else ():
        old, new = before.fate(kind), after.fate(kind)
        if old.rules and (new.span < old.span or (new.span != NEVER and new.copy_span < old.copy_span)):
            yield kind
