"""What the release of a hold would leave open to the policies."""

from dataclasses import dataclass

from retention.clocks.services import safe_now
from retention.filters.meaning import IDS_AT_ONCE
from retention.holds.coverage import Coverage, filters_of
from retention.holds.models import Hold
from retention.policies.previews import Tally
from retention.policies.rules import Rules
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.tables import Table


@dataclass(frozen=True)
class ReleaseExposure:
    covered: int
    expired: int  # of those, due under a policy and under no other lasting hold by filter


def release_exposure(store: JobStore, hold: Hold) -> ReleaseExposure:
    """Holds that end by themselves count as absent, or a brief duplicate would make it look harmless."""
    table, now = Table(hold.table), safe_now(store)
    others = Coverage.by(Hold.objects.lasting().filter(table=table).exclude(pk=hold.pk), now)
    rules = Rules.of(table)
    cutoffs = [cutoff for rule in rules if (cutoff := rule.cutoff(now))]
    covered = expired = 0
    for part in filters_of(hold, now, most_ids=IDS_AT_ONCE):
        covered += store.count(Selection(table, part))
        tally = Tally(store, Selection(table, part, excluding=others.filters), cutoffs, held_too=True)
        expired += sum(tally.older_than(kind, rules.fate(kind).cutoff(now)) for kind in tally.kinds)
    return ReleaseExposure(covered, expired)
