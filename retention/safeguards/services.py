"""Changing the safeguards: tightening applies at once, and loosening needs a second person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.models import Request
from approvals.services import apply_shorter_expiry, open_request
from approvals.stored import Stored
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import holders, require
from retention.audit.actions import CHANGE_SAFEGUARDS, CONFIRM_SAFEGUARDS, Subject
from retention.audit.models import Entry, Outcome
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.core.serializers import StrictBoolean, StrictInteger, StrictSerializer, cleaned
from retention.core.times import MAX_DAYS
from retention.notifications.outbox import in_installation_language, notify
from retention.safeguards.models import Safeguards
from retention.store.tables import Table

Values = dict[str, Any]
_SUBJECT = Subject("safeguards", label="safeguards")

# Sent with `actor` and `table`, in the transaction that raises that table's minimum.
minimum_raised = Signal()
# Sent with the `days` that held until now, in the transaction that lowers `export_keep_days`.
export_keep_lowered = Signal()


@dataclass(frozen=True)
class Safeguard:
    label: Any
    higher_is_stricter: bool  # True is higher than False
    allowed: range | None = None  # None for yes or no

    def field(self) -> StrictBoolean | StrictInteger:
        if self.allowed is None:
            return StrictBoolean(help_text=self.label, problem=_("Write true or false."))
        least, most = self.allowed[0], self.allowed[-1]
        problem = _("Write a whole number from %(least)d to %(most)d.") % {"least": least, "most": most}
        return StrictInteger(min_value=least, max_value=most, help_text=self.label, problem=problem)


SAFEGUARDS = {
    "minimum_dlq_days": Safeguard(gettext_lazy("Minimum DLQ retention, days"), True, range(MAX_DAYS + 1)),
    "approvals_required": Safeguard(gettext_lazy("Approvals required"), True, range(1, 4)),
    "request_expiry_hours": Safeguard(gettext_lazy("Request expiry, hours"), False, range(1, 8761)),
    "unapproved_rows_per_day": Safeguard(
        gettext_lazy("Rows a day without approval"), False, range(1_000_001)
    ),
    "sensitive_payloads": Safeguard(gettext_lazy("Payloads are sensitive"), True),
    "export_required": Safeguard(gettext_lazy("Export before deletion"), True),
    "export_keep_days": Safeguard(gettext_lazy("Exports are kept, days"), True, range(1, MAX_DAYS + 1)),
    "minimum_archive_days": Safeguard(
        gettext_lazy("Minimum archive retention, days"), True, range(MAX_DAYS + 1)
    ),
}


class SafeguardsSerializer(StrictSerializer):
    def get_fields(self) -> dict[str, Any]:
        return {name: safeguard.field() for name, safeguard in SAFEGUARDS.items()} | super().get_fields()


@dataclass(frozen=True)
class SafeguardsTerms(Stored):
    """Of a request: only the safeguards that it changes."""

    before: Values
    after: Values


def values_of(safeguards: Safeguards) -> Values:
    return {name: getattr(safeguards, name) for name in SAFEGUARDS}


def loosened(before: Values, after: Values) -> list[str]:
    return [
        name
        for name, value in after.items()
        if value != before[name] and (value < before[name]) == SAFEGUARDS[name].higher_is_stricter
    ]


def stricter(earlier: Values, current: Safeguards) -> Safeguards:
    """An unsaved blend: for each safeguard, the stricter of its earlier value and today's."""
    values = values_of(current)
    return Safeguards(**values | {name: earlier[name] for name in loosened(earlier, values)})


def change_safeguards(actor: Actor, *, values: Mapping[str, Any], reason: str = "") -> Safeguards | Request:
    with change(actor, CHANGE_SAFEGUARDS, _SUBJECT):
        require(actor, Role.OPERATOR)
        cleaned(SafeguardsSerializer(data=values, partial=True))
        safeguards = Safeguards.current()
        current = values_of(safeguards)
        after = {name: value for name, value in values.items() if value != current[name]}
        check_quorum(current, after)
        if loosened(current, after):
            terms = SafeguardsTerms({name: current[name] for name in after}, after)
            return open_request(actor, kind="safeguards", terms=terms.as_json(), reason=reason)
        reason = clean_note(reason, "reason", required=False)
        _confirm(actor, safeguards, [name for name in values if name not in {*after, *safeguards.answers}])
        return apply_values(actor, after, reason=reason) if after else safeguards


def apply_values(actor: Actor, after: Values, *, reason: str, request: Request | None = None) -> Safeguards:
    """Only for `change_safeguards` and an approved request, inside their transaction."""
    safeguards = Safeguards.current()
    before = {name: getattr(safeguards, name) for name in after}
    minimums = {table: safeguards.minimum_for(table) for table in Table}
    for name, value in after.items():
        setattr(safeguards, name, value)
        safeguards.answers[name] = _answer(request.requester.username if request else actor.name, request)
    safeguards.revision += 1
    safeguards.save()
    apply_shorter_expiry()
    subject = Subject("safeguards", label=_SUBJECT.label, thread=f"request:{request.pk}" if request else "")
    record(actor, CHANGE_SAFEGUARDS, subject, before=before, after=after, reason=reason)
    for table, minimum in minimums.items():
        if safeguards.minimum_for(table) > minimum:
            minimum_raised.send(None, actor=actor, table=table)
    if safeguards.export_keep_days < before.get("export_keep_days", 0):
        export_keep_lowered.send(None, days=before["export_keep_days"])
    _announce(before, after)
    return safeguards


def minimum_was_raised(table: str, since: Entry) -> bool:
    """Even if it has come down again."""
    later = Entry.objects.filter(action=CHANGE_SAFEGUARDS.code, outcome=Outcome.OK, id__gt=since.id)
    name, changes = f"minimum_{table}_days", later.values_list("before", "after")
    return any(old and new and new.get(name, 0) > old.get(name, 0) for old, new in changes)


@in_installation_language()
def _announce(before: Values, after: Values) -> None:
    notify(
        event="safeguards.changed",
        title=_("The safeguards changed"),
        body="\n".join(f"{SAFEGUARDS[name].label}: {before[name]} → {after[name]}" for name in after),
        path=reverse("safeguards:detail"),
        people={*holders(Role.APPROVER), *holders(Role.OPERATOR)},
    )


def check_quorum(current: Values, after: Values) -> None:
    """A quorum that nobody could meet would block even the request to lower it again."""
    wanted = after.get("approvals_required", 0)
    if wanted <= current["approvals_required"]:
        return
    approvers = set(holders(Role.APPROVER))
    reachable = max((len(approvers - {operator}) for operator in holders(Role.OPERATOR)), default=0)
    if wanted > reachable:
        message = _(
            "No request could get %(wanted)d approvals: active approvers other than the requester number "
            "%(reachable)d. Grant the approver role to more people first."
        )
        raise invalid("approvals_required", message % {"wanted": wanted, "reachable": reachable})


def _confirm(actor: Actor, safeguards: Safeguards, names: list[str]) -> None:
    """Keeping a default is a decision too. It voids no vote, since nothing changed."""
    if names:
        safeguards.answers |= {name: _answer(actor.name, None) for name in names}
        safeguards.save()
        record(actor, CONFIRM_SAFEGUARDS, _SUBJECT, after={name: getattr(safeguards, name) for name in names})


def _answer(name: str, request: Request | None) -> dict[str, Any]:
    return {"by": name, "at": timezone.now().isoformat(), "request": request.pk if request else None}
