"""The pacing as a form. The service checks each limit and words its error."""

from typing import Any

from django import forms
from django.conf import settings
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext_lazy as _

from retention.filters.forms import FilterForm
from retention.filters.validation import check_period
from retention.runs.models import RunKind, RunState
from retention.runs.pacing import MAX_WINDOWS, Window
from retention.store.tables import Table
from retention.web.forms import ZoneSelect, zone_choices

_ANY = ("", _("Any"))


class PacingForm(forms.Form):
    batch_size = forms.IntegerField(label=_("Rows in a batch"), required=False)
    duty_cycle = forms.FloatField(label=_("Duty cycle"), required=False)
    rows_per_second = forms.IntegerField(
        label=_("Rows a second"), help_text=_("A cap for each run. Empty sets none."), required=False
    )
    max_queue_lag_seconds = forms.IntegerField(
        label=_("Queue lag, in seconds"),
        help_text=_("How late the oldest due job may be. A queue that someone paused is late for ever."),
        required=False,
    )
    max_log_used_percent = forms.IntegerField(
        label=_("Transaction log, per cent used"), help_text=_("On SQL Server only."), required=False
    )
    time_zone = forms.ChoiceField(
        label=_("Time zone of the windows"), choices=zone_choices, widget=ZoneSelect
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name, most, help_text in (
            (
                "batch_size",
                settings.RETENTION_BATCH_SIZE,
                _("At most %(most)g. Slow batches shrink by themselves."),
            ),
            (
                "duty_cycle",
                settings.RETENTION_DUTY_CYCLE,
                _("The share of time spent deleting, at most %(most)g."),
            ),
        ):
            self.fields[name].help_text = help_text % {"most": most}
            self.fields[name].widget.attrs["placeholder"] = most


def _clock_field(label: Any) -> forms.TimeField:
    return forms.TimeField(label=label, input_formats=["%H:%M"], widget=forms.TimeInput({"type": "time"}))


class WindowForm(forms.Form):
    days = forms.TypedMultipleChoiceField(
        label=_("Days on which it opens"),
        choices=list(WEEKDAYS_ABBR.items()),
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Tick at least one day.")},
    )
    start = _clock_field(_("Opens at"))
    end = _clock_field(_("Closes at"))


class BaseWindowFormSet(forms.BaseFormSet):
    def add_fields(self, form: forms.Form, index: int | None) -> None:
        super().add_fields(form, index)
        if "DELETE" in form.fields:
            form.fields["DELETE"].label = _("Remove this window")


WindowFormSet = forms.formset_factory(
    WindowForm,
    formset=BaseWindowFormSet,
    can_delete=True,
    can_delete_extra=False,
    max_num=MAX_WINDOWS,
    absolute_max=MAX_WINDOWS + 1,
    validate_max=True,
)


def windows_in(formset: forms.BaseFormSet) -> list[Window]:
    return [
        {"days": window["days"], "start": f"{window['start']:%H:%M}", "end": f"{window['end']:%H:%M}"}
        for form in formset.forms
        if form not in formset.deleted_forms and (window := form.cleaned_data)
    ]


class RunFilterForm(forms.Form):
    state = forms.ChoiceField(label=_("State"), choices=[_ANY, *RunState.choices], required=False)
    kind = forms.ChoiceField(label=_("Kind"), choices=[_ANY, *RunKind.choices], required=False)
    table = forms.ChoiceField(label=_("Table"), choices=[_ANY, *Table.choices], required=False)
    after = FilterForm.base_fields["after"]
    before = FilterForm.base_fields["before"]
    policy = forms.IntegerField(
        label=_("Policy"), min_value=1, max_value=2**63 - 1, required=False, widget=forms.HiddenInput
    )

    def clean(self) -> None:
        check_period(self.cleaned_data.get("after"), self.cleaned_data.get("before"))
