"""The forms of the inbox, of a decision, and of any change that can become a request."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.kinds import all_kinds
from approvals.models import State
from approvals.text import MAX_NOTE_LENGTH
from retention.web.forms import NoteField


def _note(label: Any, *, required: bool) -> forms.CharField:
    # The service checks the length; the attribute only stops the typing.
    widget = forms.Textarea({"rows": 2, "maxlength": MAX_NOTE_LENGTH})
    return forms.CharField(label=label, required=required, widget=widget)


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

    def lookups(self) -> dict[str, str]:
        names = {"q": "reason__icontains", "requester": "requester__username__iexact"}
        return {names.get(name, name): value for name, value in self.cleaned_data.items() if value}


class DecisionForm(forms.Form):
    """Serves approving and rejecting. The page adds the digest itself, so that it is always the one shown."""

    comment = _note(gettext_lazy("Note for the requester"), required=False)

    def __init__(self, data: Any = None, *, confirmation: str = "", must_confirm: bool = True) -> None:
        super().__init__(data, auto_id="decision_%s")
        if confirmation:
            self.fields["confirmed"] = forms.BooleanField(
                label=confirmation,
                required=must_confirm,
                error_messages={"required": gettext_lazy("Tick this to approve, and only if it is true.")},
            )


class CommentForm(forms.Form):
    comment = _note(gettext_lazy("Add a comment"), required=True)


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
