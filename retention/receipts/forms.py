"""A period, checked in one way for the page and the API."""

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from retention.audit.forms import Moment
from retention.receipts.period.periods import Period


class PeriodForm(forms.Form):
    after = Moment(label=_("From"))
    before = Moment(label=_("Before"))

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        self.repeated = [name for name in self.fields if data and len(data.getlist(name)) > 1]

    def clean(self) -> None:
        for name in self.repeated:
            self.add_error(name, _("Give this filter once."))
        if not self.errors:
            self.period.check()

    @property
    def period(self) -> Period:
        return Period(self.cleaned_data["after"], self.cleaned_data["before"])
