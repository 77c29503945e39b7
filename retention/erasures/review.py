"""One erasure as one person sees it, on its own page and on its request's."""

from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Forbidden, Refusal
from approvals.models import State
from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.core.actors import Actor
from retention.core.errors import refusal_of
from retention.erasures import outcome, reminders, services
from retention.erasures.models import (
    EXPORTS,
    LONGEST_LIFE,
    PLACES,
    TABLES,
    WORKING_STAGES,
    Erasure,
    Gap,
    GapKind,
    Match,
    Stage,
    Standing,
)
from retention.exports import names
from retention.exports.models import Export
from retention.runs.models import Run, RunState
from retention.worker.health import is_alive

PLACE_LABELS = {**{table.value: table.label for table in TABLES}, EXPORTS: gettext_lazy("Exports")}
_MOST_LISTED = 25


def state_of(erasure: Erasure) -> tuple[str, Any]:
    """With its label. Until it is approved, it is its request's."""
    if erasure.request.state != State.APPROVED:
        return erasure.request.state, State(erasure.request.state).label
    return (state := erasure.shown_state), RunState(state).label


def totals_of(found: dict[str, int], erased: dict[str, int]) -> list[tuple[Any, int, int]]:
    return [(PLACE_LABELS[place], found[place], erased[place]) for place in PLACES]


class Review:
    def __init__(self, actor: Actor, erasure: Erasure) -> None:
        self.actor, self.erasure, self.request = actor, erasure, erasure.request
        self.found = self.request.findings
        self.state, self.state_label = state_of(erasure)
        self.is_approved = self.request.state == State.APPROVED
        self.is_working = erasure.stage in WORKING_STAGES
        self.is_scanning = erasure.stage in (Stage.FINDING, Stage.CHECKING)
        self.lacks_worker = self.is_working and not is_alive()
        self.can_resume, self.can_cancel = services.can_resume(erasure), services.can_cancel(erasure)
        roles = roles_of(actor.user)
        self.may_not_operate = "" if Role.OPERATOR in roles else _("This needs the operator role.")
        may_cancel = roles & {Role.OPERATOR, Role.APPROVER}
        self.may_not_cancel = "" if may_cancel else _("This needs an operator or an approver.")

    @cached_property
    def may_not_reveal(self) -> Refusal | None:
        return refusal_of(services.check_may_reveal, self.actor, self.erasure)

    @property
    def may_see_rows(self) -> bool:
        """Which jobs name a person says something of their payloads, so it is for those who may reveal."""
        return not isinstance(self.may_not_reveal, Forbidden)

    @property
    def may_ask_again(self) -> bool:
        return self.request.state == State.PENDING and self.request.requester == self.actor.user

    # The scan under way

    @property
    def places_scanned(self) -> list[tuple[Any, int | None, bool]]:
        """Each place, the rows read there if the scan has reached it, and whether it is there now."""
        erasure = self.erasure
        return [(PLACE_LABELS[each], erasure.rows_read.get(each), each == erasure.place) for each in PLACES]

    # What the first scan found

    @property
    def _erasable(self) -> QuerySet[Match]:
        return self.erasure.matches.filter(scan=0, standing=Standing.ERASABLE)

    @property
    def places_found(self) -> list[tuple[Any, int, int]]:
        found, read = self.found["found"], self.found["rows_read"]
        return [(PLACE_LABELS[place], found[place], read.get(place, 0)) for place in PLACES]

    @property
    def values(self) -> list[tuple[int, bool]]:
        """The rows that each matches, and whether those are a great many."""
        return [
            (rows, at in self.found["broad_values"]) for at, rows in enumerate(self.found["rows_by_value"])
        ]

    @cached_property
    def groups(self) -> list[Any]:
        counted = self._erasable.values("queue", "type").annotate(rows=Count("pk"))
        return list(counted.order_by("-rows", "queue", "type")[:_MOST_LISTED])

    @property
    def rows_in_other_groups(self) -> int:
        return self.found["row_count"] - sum(group["rows"] for group in self.groups)

    @cached_property
    def exports(self) -> list[dict[str, Any]]:
        rows: Counter[int] = Counter()
        files: Counter[int] = Counter()
        for name, count in (
            self._erasable.exclude(file="").values_list("file").annotate(Count("pk")).order_by()
        ):
            rows[names.run_of_file(name)] += count
            files[names.run_of_file(name)] += 1
        largest = dict(rows.most_common(_MOST_LISTED))
        known = set(Export.objects.filter(run_id__in=largest).values_list("run_id", flat=True))
        return [
            {"run": run, "rows": count, "files": files[run], "is_known": run in known}
            for run, count in largest.items()
        ]

    @property
    def rows_in_other_exports(self) -> int:
        return self.found["found"][EXPORTS] - sum(export["rows"] for export in self.exports)

    @property
    def first_gaps(self) -> QuerySet[Gap]:
        return self.erasure.gaps.filter(scan=0).exclude(kind=GapKind.PARTIAL).order_by("pk")[:_MOST_LISTED]

    # After approval

    @property
    def runs(self) -> QuerySet[Run]:
        return Run.objects.filter(erasure=self.erasure.pk).order_by("pk")

    @property
    def totals(self) -> list[tuple[Any, int, int]]:
        return totals_of(self.found["found"], outcome.erased_by(self.erasure))

    @property
    def files_in_the_way(self) -> list[dict[str, str]]:
        return outcome.files_in_the_way(self.erasure)

    @property
    def unread_rows(self) -> QuerySet[Gap]:
        return self.erasure.latest_gaps().filter(kind=GapKind.ROW)[:_MOST_LISTED]

    @cached_property
    def has_certificate(self) -> bool:
        return self.erasure.certificates.exists()

    @property
    def open_until(self) -> datetime | None:
        return self.request.closed_at and self.request.closed_at + LONGEST_LIFE

    @cached_property
    def unheld(self) -> int:
        return reminders.unheld_rows(self.erasure).count()

    @cached_property
    def has_work_left(self) -> bool:
        return reminders.has_work_left(self.erasure)

    @property
    def reminder_facts(self) -> dict[str, Any]:
        """All that a press of Dismiss would end."""
        work_left = _("Yes") if self.has_work_left else _("No")
        return {_("Rows whose hold has ended"): self.unheld, _("Closed with work left"): work_left}
