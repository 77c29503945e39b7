"""A period report's stored values, in the viewer's language."""

from typing import Any

from django.template import Library
from django.utils.translation import gettext_lazy as _

from retention.accounts.models import Role
from retention.audit.lines import Line
from retention.audit.models import Entry, Outcome
from retention.audit.provenance import Copy
from retention.audit.wording import actor_name, reason_of
from retention.policies.models import Policy
from retention.receipts.period.runs import UNFINISHED
from retention.runs.models import RunKind, RunState
from retention.store.tables import Table

register = Library()

_NAMES: dict[str, dict[str, Any]] = {
    "table": dict(Table.choices),
    "kind": dict(RunKind.choices),
    "role": dict(Role.choices),
    "state": {**dict(RunState.choices), UNFINISHED: _("Not ended")},
    "copy": {Copy.ALL: _("Exported"), Copy.PART: _("Partly exported"), Copy.NONE: _("No copy")},
    "waiver": {"waive_minimum": _("Minimum retention waived"), "skip_export": _("Export waived")},
}


@register.filter
def named(code: str, vocabulary: str) -> Any:
    return _NAMES[vocabulary].get(code, code)


@register.filter
def policy_label(deletion: dict[str, Any]) -> str:
    """As the history names a policy."""
    conditions = {name: deletion[name] or "" for name in ("table", "queue", "type")}
    return Policy(**conditions, failure_reason=deletion["failure_reason"]).subject.label


@register.filter
def person(name: str | None) -> str:
    return actor_name(name) if name else "—"


@register.filter
def as_terms(terms: dict[str, Any]) -> list[tuple[str, str]]:
    return Line(Entry(after=terms)).terms


@register.filter
def as_change(change: dict[str, Any]) -> Line:
    """Worded as the history words it, but said of whoever asked for it."""
    return Line(
        Entry(
            actor=change["requested_by"] or "—",
            action=change["action"],
            subject=change["subject"],
            subject_label=change["label"],
            before=change["before"],
            after=change["after"],
            outcome=Outcome.OK,
        )
    )


@register.filter
def as_attempt(group: dict[str, Any]) -> Line:
    subjects = ", ".join(group["subjects"])
    return Line(
        Entry(actor=group["actor"], action=group["action"], subject_label=subjects, outcome=Outcome.REFUSED)
    )


@register.filter
def as_cause(reason: str) -> str:
    """Why something failed or was refused, which the console wrote itself."""
    return reason_of(Entry(reason=reason, outcome=Outcome.FAILED))
