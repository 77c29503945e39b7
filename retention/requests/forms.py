"""The forms of the inbox, of a decision, and of any change that can become a request."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from approvals.kinds import all_kinds
from approvals.models import State
from retention.filters.validation import check_period
from retention.web.forms import MomentField, NoteField


class InboxFilterForm(forms.Form):
    q = forms.CharField(
        label=gettext_lazy("Reason contains"), required=False, max_length=200, widget=forms.SearchInput
    )
    requester = forms.CharField(label=gettext_lazy("Asked by"), required=False, max_length=150)
    kind = forms.ChoiceField(
        label=gettext_lazy("Kind"),
        required=False,
        choices=lambda: [("", gettext_lazy("Any kind")), *((kind.name, kind.label) for kind in all_kinds())],
    )
    state = forms.ChoiceField(
        label=gettext_lazy("State"), required=False, choices=[("", gettext_lazy("Any state")), *State.choices]
    )

    after = MomentField(label=gettext_lazy("From"), required=False, fold=1)
    before = MomentField(label=pgettext_lazy("earlier than a time", "Before"), required=False)

    def clean(self) -> None:
        check_period(self.cleaned_data.get("after"), self.cleaned_data.get("before"))

    def lookups(self) -> dict[str, Any]:
        names = {
            "q": "reason__icontains",
            "requester": "requester__username__iexact",
            "after": "created_at__gte",
            "before": "created_at__lt",
        }
        return {names.get(name, name): value for name, value in self.cleaned_data.items() if value}


class DecisionForm(forms.Form):
    """Serves every button of a request. The page adds the digest itself, so it is always the one shown."""

    comment = NoteField(label=gettext_lazy("Add a comment"), required=False, needed_at_times=True, rows=3)

    def __init__(self, data: Any = None, *, confirmation: str = "", must_confirm: bool = True) -> None:
        super().__init__(data, auto_id="decision_%s")
        if confirmation:
            self.fields["confirmed"] = forms.BooleanField(
                label=confirmation,
                required=must_confirm,
                error_messages={"required": gettext_lazy("Tick this to approve, and only if it is true.")},
            )


def reason_field(help_text: Any, *, required: bool = False, needed_at_times: bool = False) -> NoteField:
    return NoteField(
        label=gettext_lazy("Reason"),
        help_text=help_text,
        required=required,
        needed_at_times=needed_at_times,
        error_messages={
            "required": gettext_lazy("Say why, in a sentence that another person will understand.")
        },
    )


class ReasonForm(forms.Form):
    def __init__(self, request: HttpRequest, *, for_approver: bool) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        help_text = (
            _("The approver reads this, and the audit history keeps it.")
            if for_approver
            else _("The audit history keeps it.")
        )
        self.fields["reason"] = reason_field(help_text, required=for_approver)
