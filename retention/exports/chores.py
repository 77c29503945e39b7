from datetime import datetime, timedelta

from django.db.models import Q

from retention.clocks.chores import correction
from retention.core.times import TOLERANCE, bring_back
from retention.exports import removal, replacing, verification
from retention.exports.lifetime import remove_expired_exports
from retention.exports.models import Export, ExportFile
from retention.exports.strays import clear_discarded_files, clear_strays
from retention.worker.chores import chore

chore(every=timedelta(minutes=2))(clear_discarded_files)
chore(every=timedelta(hours=1))(remove_expired_exports)
chore(every=timedelta(hours=6))(clear_strays)


@chore(every=timedelta(minutes=2))
def verify_exports() -> None:
    verification.verify_due_exports()


@chore(every=timedelta(minutes=2))
def clear_export_files() -> None:
    removal.clear_files()
    replacing.finish_replacements()


@correction
def correct_exports(now: datetime) -> None:
    """So that they are verified again in time."""
    limit = now + TOLERANCE
    ahead = Export.objects.filter(Q(verified_at__gt=limit) | Q(verifying_since__gt=limit))
    bring_back(ExportFile.objects.filter(export__in=ahead), "verified_at", to=now)
    bring_back(Export.objects.all(), "verified_at", "verifying_since", to=now)
