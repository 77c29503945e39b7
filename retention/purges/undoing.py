"""Whether a deletion can be undone, and until when."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.utils import timezone

from retention.exports.models import Export
from retention.policies.models import Safeguards
from retention.purges.export_life import kept_until
from retention.runs.authority import mandate_for
from retention.runs.causes import Halt
from retention.runs.models import UNFINISHED_STATES, Run


@dataclass(frozen=True)
class Undo:
    # "planned": a copy will be made. "never": none was made, or will be.
    state: Literal["planned", "kept", "removed", "never"]
    until: datetime | None = None  # if planned, the earliest that the copy may go
    export: Export | None = None


def undo_if_approved(*, skip_export: bool, safeguards: Safeguards) -> Undo:
    return _foreseen(safeguards.export_required and not skip_export, safeguards.export_keep_days)


def undo_of(run: Run) -> Undo | None:
    """Of a cleanup or a purge. None if it has deleted nothing, and is not about to."""
    if run.perhaps_deleted:
        if (export := Export.objects.filter(run_id=run.pk).first()) is None:
            return Undo("never")
        if export.removed_at:
            return Undo("removed", export.removed_at, export)
        return Undo("kept", kept_until(export), export)
    if run.state not in UNFINISHED_STATES:
        return None
    try:
        mandate = mandate_for(run)
    except Halt:
        return None
    return _foreseen(mandate.exporting, mandate.export_keep_days)


def _foreseen(exporting: bool, keep_days: int) -> Undo:
    return Undo("planned", timezone.now() + timedelta(days=keep_days)) if exporting else Undo("never")
