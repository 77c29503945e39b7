"""What the page of a purge request says, beyond its terms and findings. It never reads the job store."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import OPEN_STATES, Request, State
from retention.policies.models import Safeguards
from retention.purges.undoing import undo_if_approved, undo_of

_LARGE_SHARE, _NEARLY_ALL = 0.5, 0.99  # of the DLQ
_GROUPS_AT_A_GLANCE = 5


def pending_purges() -> QuerySet[Request]:
    return Request.objects.filter(kind="purge", state=State.PENDING, expires_at__gt=timezone.now())


def review_of(request: Request) -> dict[str, Any]:
    found, safeguards, run = request.findings, Safeguards.current(), getattr(request, "run", None)
    context: dict[str, Any] = {"found": found, "run": run, "minimum_days": safeguards.minimum_dlq_days}
    if run:
        context["undo"] = undo_of(run)
    elif request.state in OPEN_STATES:
        context["undo"] = undo_if_approved(skip_export=request.terms["skip_export"], safeguards=safeguards)
    if not found.get("row_count"):
        return context
    groups = found["groups"]
    # The table's size comes from the engine's statistics, which lag behind an incident.
    table_rows = max(found["table_rows"], found["row_count"] + sum(found["left_out"].values()))
    return context | {
        "table_rows": table_rows,
        "is_large_share": found["row_count"] >= table_rows * _LARGE_SHARE,
        "is_nearly_all": found["row_count"] > table_rows * _NEARLY_ALL,
        "overlaps": _still_pending(found["overlaps"]) if request.state == State.PENDING else [],
        "largest_groups": groups[:_GROUPS_AT_A_GLANCE],
        "further_groups": groups[_GROUPS_AT_A_GLANCE:],
        "further_count": found["group_count"] - _GROUPS_AT_A_GLANCE,
        "unlisted_groups": found["group_count"] - len(groups),
        "unlisted_rows": found["row_count"] - sum(group["rows"] for group in groups),
    }


def _still_pending(overlaps: list[dict[str, int]]) -> list[dict[str, int]]:
    pending = set(pending_purges().values_list("pk", flat=True))
    return [overlap for overlap in overlaps if overlap["request"] in pending]
