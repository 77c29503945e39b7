"""The safeguards as questions and answers, and the form that changes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from retention.requests.forms import reason_field
from retention.safeguards.services import SAFEGUARDS, Values
from retention.web.components.figures import number

FIELD_HELP = {
    "minimum_dlq_days": gettext_lazy(
        "In an incident, one purge can ask to waive it. It need not be lowered."
    ),
    "approvals_required": gettext_lazy("From 1 to 3 other people."),
    "request_expiry_hours": gettext_lazy("After this, a request can no longer be approved."),
    "unapproved_rows_per_day": gettext_lazy(
        "For all operators together. With 0, every purge needs approval."
    ),
}


class Question(NamedTuple):
    number: int | None
    text: Any
    why: Any
    fields: tuple[str, ...]  # none for the question that roles answer


QUESTIONS = (
    Question(
        1,
        gettext_lazy("How long must a failed job stay?"),
        gettext_lazy("Long enough for someone to notice the failure, fix its cause and requeue the job."),
        ("minimum_dlq_days",),
    ),
    Question(
        2,
        gettext_lazy("Who may purge?"),
        gettext_lazy("Operators ask and approvers decide. An admin asks for these roles on the People page."),
        (),
    ),
    Question(
        3,
        gettext_lazy("When does a purge need approval?"),
        gettext_lazy(
            "Nobody approves their own request. The same rule guards DLQ policies, holds and this page."
        ),
        ("approvals_required", "request_expiry_hours", "unapproved_rows_per_day"),
    ),
    Question(
        4,
        gettext_lazy("Are payloads sensitive?"),
        gettext_lazy("A job's payload, tags and error text may hold personal data or secrets."),
        ("sensitive_payloads",),
    ),
    Question(
        5,
        gettext_lazy("Must failed jobs be exported before they are deleted?"),
        gettext_lazy("An export is the only way to undo a deletion."),
        ("export_required", "export_keep_days"),
    ),
    Question(
        None,
        gettext_lazy("One guard against typos"),
        gettext_lazy("One person can set an archive policy. This stops 30h typed for 30d."),
        ("minimum_archive_days",),
    ),
)


def _minimum_dlq(days: int) -> str:
    if not days:
        return _("There is no minimum: a failed job can be deleted at any age.")
    return ngettext("At least %(count)d day.", "At least %(count)d days.", days) % {"count": days}


def _approvals(count: int) -> str:
    sentence = ngettext("%(count)d other person must approve.", "%(count)d other people must approve.", count)
    return sentence % {"count": count}


def _expiry(hours: int) -> str:
    sentence = ngettext(
        "A request expires after %(count)d hour.", "A request expires after %(count)d hours.", hours
    )
    return sentence % {"count": hours}


def _allowance(rows: int) -> str:
    if not rows:
        return _("Every purge needs approval, however small.")
    return ngettext(
        "Up to %(count)s job in any 24 hours can be purged without approval.",
        "Up to %(count)s jobs in any 24 hours can be purged without approval.",
        rows,
    ) % {"count": number(rows)}


def _sensitive(yes: bool) -> str:
    if yes:
        return _("Yes. Only a payload reader can reveal them, and each reveal is audited.")
    return _("No. Every viewer sees them.")


def _export(yes: bool) -> str:
    if yes:
        return _("Yes. Only an approved purge can skip it.")
    return _("No. A deleted job cannot be restored.")


def _export_life(days: int) -> str:
    sentence = ngettext("An export is kept for %(count)d day.", "An export is kept for %(count)d days.", days)
    return sentence % {"count": days}


def _minimum_archive(days: int) -> str:
    if not days:
        return _("There is no minimum for succeeded jobs.")
    return ngettext(
        "Succeeded jobs stay for at least %(count)d day.",
        "Succeeded jobs stay for at least %(count)d days.",
        days,
    ) % {"count": days}


ANSWERS: dict[str, Callable[[Any], str]] = {
    "minimum_dlq_days": _minimum_dlq,
    "approvals_required": _approvals,
    "request_expiry_hours": _expiry,
    "unapproved_rows_per_day": _allowance,
    "sensitive_payloads": _sensitive,
    "export_required": _export,
    "export_keep_days": _export_life,
    "minimum_archive_days": _minimum_archive,
}


def _field_for(name: str) -> forms.Field:
    safeguard = SAFEGUARDS[name]
    words = {"label": safeguard.label, "help_text": FIELD_HELP.get(name, "")}
    if safeguard.allowed is not None:
        return forms.IntegerField(min_value=safeguard.allowed[0], max_value=safeguard.allowed[-1], **words)
    # Not a tick box, whose absence from a form would read as "no".
    return forms.TypedChoiceField(
        choices=[("True", _("Yes")), ("False", _("No"))],
        coerce=lambda text: text == "True",
        widget=forms.RadioSelect,
        **words,
    )


class SafeguardsForm(forms.Form):
    reason = reason_field(
        gettext_lazy("Required if any answer is looser than now. The approver reads it."),
        needed_at_times=True,
    )

    def __init__(self, data: Any = None, *, initial: Any = None) -> None:
        super().__init__(data, initial=initial)
        self.fields |= {name: _field_for(name) for name in SAFEGUARDS}

    def values(self) -> Values:
        return {name: self.cleaned_data[name] for name in SAFEGUARDS}
