from datetime import datetime, timedelta

from django.db.models import Q

from approvals.models import State
from retention.clocks.chores import correction
from retention.core.times import TOLERANCE, bring_back
from retention.exports.models import Export, ExportFile
from retention.purges.export_life import remove_expired_exports
from retention.purges.export_strays import clear_discarded_files, clear_strays
from retention.purges.models import Preparation
from retention.purges.preparing import wake_stalled_preparations
from retention.worker.chores import chore

chore(every=timedelta(seconds=10))(wake_stalled_preparations)
chore(every=timedelta(minutes=2))(clear_discarded_files)
chore(every=timedelta(hours=1))(remove_expired_exports)
chore(every=timedelta(hours=6))(clear_strays)


@correction
def correct_preparations(now: datetime) -> None:
    bring_back(
        Preparation.objects.filter(rowset__request__state=State.PREPARING), "advanced_at", "nudged_at", to=now
    )


@correction
def correct_exports(now: datetime) -> None:
    """So that they are verified again in time."""
    limit = now + TOLERANCE
    ahead = Export.objects.filter(Q(verified_at__gt=limit) | Q(verifying_since__gt=limit))
    bring_back(ExportFile.objects.filter(export__in=ahead), "verified_at", to=now)
    bring_back(Export.objects.all(), "verified_at", "verifying_since", to=now)
