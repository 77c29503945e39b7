from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.kinds import all_kinds
from approvals.models import State
from approvals.text import MAX_NOTE_LENGTH


def _note(label: Any, *, required: bool) -> forms.CharField:
    # The service checks the length; the attribute only stops the typing.
    widget = forms.Textarea({"rows": 2, "maxlength": MAX_NOTE_LENGTH})
    return forms.CharField(label=label, required=required, widget=widget)


class InboxFilterForm(forms.Form):
    q = forms.CharField(label=_("Reason contains"), required=False, max_length=200, widget=forms.SearchInput)
    requester = forms.CharField(label=_("Asked by"), required=False, max_length=150)
    kind = forms.ChoiceField(
        label=_("Kind"),
        required=False,
        choices=lambda: [("", _("Any kind")), *((kind.name, kind.label) for kind in all_kinds())],
    )
    state = forms.ChoiceField(
        label=_("State"), required=False, choices=[("", _("Any state")), *State.choices]
    )

    def lookups(self) -> dict[str, str]:
        names = {"q": "reason__icontains", "requester": "requester__username__iexact"}
        return {names.get(name, name): value for name, value in self.cleaned_data.items() if value}


class DecisionForm(forms.Form):
    """Serves approving and rejecting. The page adds the digest itself, so that it is always the one shown."""

    comment = _note(_("Note for the requester"), required=False)

    def __init__(self, data: Any = None, *, confirmation: str = "", must_confirm: bool = True) -> None:
        super().__init__(data, auto_id="decision_%s")
        if confirmation:
            self.fields["confirmed"] = forms.BooleanField(
                label=confirmation,
                required=must_confirm,
                error_messages={"required": _("Tick this to approve, and only if it is true.")},
            )


class CommentForm(forms.Form):
    comment = _note(_("Add a comment"), required=True)
