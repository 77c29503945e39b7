from collections.abc import Mapping
from typing import Any

from django import forms
from django.urls import reverse_lazy
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.core.periods import FOREVER
from retention.core.times import zone_names
from retention.policies.models import Policy
from retention.policies.terms import with_names_as_meant
from retention.policies.wording import schedule_in_words
from retention.requests.forms import reason_field
from retention.runs.services import MOST_ROWS
from retention.safeguards.models import Safeguards
from retention.store.tables import Table
from retention.web.forms import ZoneSelect

_PRESETS = ("", "15 * * * *", "30 2 * * *", "0 3 * * 0", "0 3 1 * *")
_CUSTOM = "custom"
_PREFILLED = ("table", "queue", "keep", "schedule", "time_zone")
_SWITCHES = ("enabled", "export")
KEEP_SUGGESTIONS = ("7d", "14d", "30d", "90d", "180d", "365d", FOREVER)


class ScheduleForm(forms.Form):
    preset = forms.ChoiceField(
        label=gettext_lazy("When it runs"),
        required=False,
        widget=forms.RadioSelect,
        choices=lambda: [
            *((line, schedule_in_words(line)) for line in _PRESETS),
            (_CUSTOM, _("By a cron line")),
        ],
    )
    schedule = forms.CharField(
        label=gettext_lazy("Cron line"),
        help_text=gettext_lazy("Minute, hour, day, month and weekday, such as 0 22 * * 1-5."),
        required=False,
        widget=forms.TextInput({"class": "mono", "autocomplete": "off", "spellcheck": "false"}),
    )
    time_zone = forms.CharField(
        label=gettext_lazy("Time zone"),
        widget=ZoneSelect(choices=lambda: [(name, name) for name in sorted(zone_names())]),  # type: ignore[arg-type]
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("preset") == _CUSTOM:
            if not data.get("schedule"):
                self.add_error("schedule", _("Write a cron line, or choose one of the other schedules."))
        elif "preset" in self.data:
            data["schedule"] = data.get("preset", "")
        return data


class PolicyForm(ScheduleForm):
    """Only gathers the terms. `clean_terms` judges them."""

    table = forms.ChoiceField(label=gettext_lazy("Table"), choices=Table.choices, widget=forms.RadioSelect)
    queue = forms.CharField(
        label=gettext_lazy("Queue"),
        help_text=gettext_lazy("Leave it empty for the table's default, which covers every other queue."),
        required=False,
        strip=False,
        widget=forms.TextInput(
            {
                "list": "queues",
                "autocomplete": "off",
                "hx-get": reverse_lazy("policies:queue_options"),
                "hx-params": "none",
                "hx-target": "#queues",
                "hx-trigger": "load",
            }
        ),
    )
    keep = forms.CharField(
        label=gettext_lazy("Keep rows for"), widget=forms.TextInput({"list": "keeps", "autocomplete": "off"})
    )
    enabled = forms.BooleanField(
        label=gettext_lazy("Enabled"),
        help_text=gettext_lazy(
            "A disabled policy deletes nothing, and still shields its queue from the default."
        ),
        required=False,
    )
    export = forms.BooleanField(
        label=gettext_lazy("Export rows before deleting them"),
        help_text=gettext_lazy("Slower, but the rows can be restored."),
        required=False,
    )
    reason = reason_field(
        gettext_lazy(
            "Required to create, enable or shorten a DLQ policy, which another person must approve."
        ),
        needed_at_times=True,
    )

    def __init__(self, data: Any = None, *, policy: Policy | None, initial: Any = None) -> None:
        super().__init__(data, initial=initial)
        self.policy = policy
        if policy:
            del self.fields["table"], self.fields["queue"]
        safeguards = Safeguards.current()
        self.fields["keep"].help_text = _(
            "Hours or days, such as 12h or 30d, or forever. The safeguards ask for at least %(archive)dd in "
            "the archive and %(dlq)dd in the DLQ."
        ) % {"archive": safeguards.minimum_archive_days, "dlq": safeguards.minimum_dlq_days}

    def terms(self) -> dict[str, Any]:
        data = self.cleaned_data
        table = self.policy.table if self.policy else data["table"]
        scope = {"table": table, "queue": self.policy.queue or None} if self.policy else new_scope(data)
        return {
            **scope,
            **{name: data[name] for name in ("keep", "schedule", "time_zone", "enabled")},
            # Its box is hidden for the other tables, where a tick left over could not be taken back.
            "export": data["export"] and table == Table.ARCHIVE,
        }


def new_scope(typed: Mapping[str, str]) -> Mapping[str, Any]:
    """The table and queue of a new policy. A blank queue is the table's default."""
    return with_names_as_meant(
        {"table": typed["table"], "queue": typed["queue"] if typed["queue"].strip() else None}
    )


def initial_values(policy: Policy | None, query: Mapping[str, Any]) -> dict[str, Any]:
    values = policy.terms() if policy else {"table": Table.ARCHIVE, "time_zone": "UTC", "enabled": True}
    values |= {name: query[name] for name in _PREFILLED if name in query}
    values |= {name: query[name].lower() in ("true", "1", "on") for name in _SWITCHES if name in query}
    schedule = values.get("schedule") or ""
    return values | {"schedule": schedule, "preset": schedule if schedule in _PRESETS else _CUSTOM}


class RunForm(forms.Form):
    """Carries the count that the page showed, and its cutoff, so that the run deletes no more than that."""

    rows = forms.IntegerField(required=False, widget=forms.HiddenInput)
    cutoff = forms.DateTimeField(required=False, widget=forms.HiddenInput)
    max_rows = forms.IntegerField(
        label=gettext_lazy("Delete at most this many rows"), min_value=1, max_value=MOST_ROWS, initial=100
    )

    def __init__(self, data: Any = None) -> None:
        super().__init__(data)
        # A trial with its limit left blank is an error, never a whole run.
        self.fields["max_rows"].required = not self.is_bound or "max_rows" in self.data
