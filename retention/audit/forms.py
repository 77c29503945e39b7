"""The filters, checked in one way for the page and the API."""

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from approvals.text import is_storable
from retention.audit.models import Outcome
from retention.audit.search import Query
from retention.audit.words import words_in
from retention.web.forms import MomentField

MAX_WORDS = 16
MAX_ID = 2**63 - 1
LONGEST_PAGE = 1000


class Text(forms.CharField):
    def validate(self, value: str) -> None:
        if not is_storable(value):
            raise ValidationError(_("Remove the control characters."))


class Moment(MomentField):
    default_error_messages = {
        "invalid": _("Write a time such as 2026-03-01T09:00:00Z. In a URL, percent-encode a plus sign.")
    }


class FilterForm(forms.Form):
    q = Text(label=_("Text"), required=False, max_length=300)
    actor = Text(label=_("Actor"), required=False, max_length=150)
    action = Text(label=_("Action"), required=False, max_length=60)
    subject = Text(label=_("Subject"), required=False, max_length=120)
    outcome = forms.ChoiceField(
        label=_("Outcome"),
        required=False,
        choices=[("", _("Any")), *Outcome.choices],
        error_messages={"invalid_choice": _("Write ok, refused or failed.")},
    )
    after = Moment(label=_("From"), required=False)
    before = Moment(label=_("Before"), required=False)

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        self.given = data

    def clean_q(self) -> str:
        text = self.cleaned_data["q"]
        if text and not 1 <= len(words_in(text)) <= MAX_WORDS:
            raise ValidationError(_("Write from 1 to %(most)d words or numbers.") % {"most": MAX_WORDS})
        return text

    def clean(self) -> None:
        for name, values in self.given.lists():
            if name in self.fields and len(values) > 1:
                self.add_error(name, _("Give this filter once."))
        after, before = self.cleaned_data.get("after"), self.cleaned_data.get("before")
        if after and before and before <= after:
            self.add_error("before", _("Write a time that is later than the start of the period."))

    @property
    def query(self) -> Query:
        return Query(**{name: self.cleaned_data[name] for name in vars(Query())})


class PagingForm(forms.Form):
    cursor = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_ID,
        error_messages=dict.fromkeys(
            ("invalid", "min_value", "max_value"), _("Use the link to the next page as it was given.")
        ),
    )
    limit = forms.IntegerField(required=False, min_value=1, max_value=LONGEST_PAGE)
    after_id = forms.IntegerField(required=False, min_value=0, max_value=MAX_ID)

    def clean(self) -> None:
        if self.cleaned_data.get("cursor") and self.cleaned_data.get("after_id") is not None:
            self.add_error("after_id", _("Give either after_id or cursor."))
