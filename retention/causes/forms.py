from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from retention.causes.models import Mark
from retention.web.forms import NoteField

_WHO_READS = _("Every viewer can read it, so do not paste a payload or a message.")


class NoteForm(forms.Form):
    text = NoteField(label=_("Leave a note"), help_text=_WHO_READS)


class MarkForm(forms.Form):
    CLEAR = "clear"

    mark = forms.ChoiceField(
        label=pgettext_lazy("of a cause", "Mark"),
        widget=forms.RadioSelect,
        choices=[
            (Mark.KNOWN.value, _("Known: it may go on failing, and needs no attention")),
            (Mark.FIXED.value, _("Fixed: tell the operators if it fails again")),
            (CLEAR, _("No mark")),
        ],
    )
    note = NoteField(label=pgettext_lazy("on a cause", "Note"), help_text=_WHO_READS, required=False)

    def clean_mark(self) -> str:
        return "" if (mark := self.cleaned_data["mark"]) == self.CLEAR else mark
