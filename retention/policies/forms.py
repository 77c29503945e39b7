from collections.abc import Mapping
from typing import Any

from django import forms
from django.urls import reverse_lazy
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.core.periods import FOREVER
from retention.core.times import zone_names
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.terms import with_names_as_meant
from retention.policies.wording import schedule_in_words
from retention.requests.forms import reason_field
from retention.runs.services import MOST_ROWS
from retention.safeguards.models import Safeguards
from retention.store.chokaq import FAILURE_REASONS
from retention.store.tables import Table
from retention.web.forms import ZoneSelect

_PRESETS = ("", "15 * * * *", "30 2 * * *", "0 3 * * 0", "0 3 1 * *")
_CUSTOM = "custom"
_PREFILLED = ("table", *Conditions._fields, "keep", "export_keep", "schedule", "time_zone")
_SWITCHES = ("enabled", "export", "waive_minimum")
KEEP_SUGGESTIONS = ("1d", "7d", "14d", "30d", "90d", "180d", "1y", "3y", "7y", FOREVER)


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


def _name_field(label: Any, help_text: Any, options: str, **attrs: Any) -> forms.CharField:
    attrs |= {"list": options, "autocomplete": "off", "spellcheck": "false", "hx-target": f"#{options}"}
    widget = forms.TextInput(attrs)
    return forms.CharField(label=label, help_text=help_text, required=False, strip=False, widget=widget)


class RuleForm(forms.Form):
    """What a policy keeps. It only gathers the terms, and `clean_terms` judges them."""

    table = forms.ChoiceField(label=gettext_lazy("Table"), choices=Table.choices, widget=forms.RadioSelect)
    queue = _name_field(
        gettext_lazy("Queue"),
        gettext_lazy("Empty for any queue. A policy with no condition at all is the table's default."),
        "queues",
        **{"hx-get": reverse_lazy("policies:queue_options"), "hx-params": "none", "hx-trigger": "load"},
    )
    type = _name_field(
        gettext_lazy("Job type"),
        gettext_lazy("Its whole name, or empty for any type. The suggestions come from recent jobs."),
        "types",
        **{
            "hx-get": reverse_lazy("policies:type_options"),
            "hx-include": "#reach",
            "hx-params": "table,queue",
            "hx-trigger": "load, change from:#reach",
        },
    )
    failure_reason = forms.TypedChoiceField(
        label=gettext_lazy("Failure reason"),
        choices=lambda: [("", _("Any reason")), *FAILURE_REASONS.items()],
        coerce=int,
        empty_value=None,
        required=False,
    )
    keep = forms.CharField(
        label=gettext_lazy("Keep rows for"), widget=forms.TextInput({"list": "keeps", "autocomplete": "off"})
    )
    waive_minimum = forms.BooleanField(
        label=gettext_lazy("Allow less than the minimum"),
        help_text=gettext_lazy("Only for a policy with a condition. Another person must approve it."),
        required=False,
    )
    export = forms.BooleanField(
        label=gettext_lazy("Export rows before deleting them"),
        help_text=gettext_lazy("Slower, but the rows can be restored."),
        required=False,
    )
    export_keep = forms.CharField(
        label=gettext_lazy("Keep exports for"),
        required=False,
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    enabled = forms.BooleanField(
        label=gettext_lazy("Enabled"),
        help_text=gettext_lazy(
            "A disabled policy deletes nothing, and keeps its rows from every policy that is not narrower."
        ),
        required=False,
    )

    def __init__(self, data: Any = None, *, policy: Policy | None, initial: Any = None) -> None:
        super().__init__(data, initial=initial)
        self.policy = policy
        if policy:
            for name in ("table", *Conditions._fields):
                del self.fields[name]
        safeguards = Safeguards.current()
        self.fields["keep"].help_text = _(
            "Hours, days or years, such as 12h, 30d or 7y, or forever. The safeguards ask for at least "
            "%(archive)dd in the archive and %(dlq)dd in the DLQ."
        ) % {"archive": safeguards.minimum_archive_days, "dlq": safeguards.minimum_dlq_days}
        self.fields["export_keep"].help_text = _(
            "Such as 7y. Empty follows the safeguards: %(days)dd. Shortening it later needs approval."
        ) % {"days": safeguards.export_keep_days}

    def terms(self) -> dict[str, Any]:
        """Less what is left in a field that is hidden for this table, and so cannot be taken back."""
        data = self.cleaned_data
        table = self.policy.table if self.policy else data["table"]
        export = data["export"] and table == Table.ARCHIVE
        return {
            **({} if self.policy else self._scope(table)),
            "keep": data["keep"],
            "enabled": data["enabled"],
            "waive_minimum": data["waive_minimum"] and table != Table.METRICS,
            "export": export,
            "export_keep": (data["export_keep"] or None) if export or table == Table.DLQ else None,
        }

    def _scope(self, table: str) -> Mapping[str, Any]:
        data = self.cleaned_data
        return with_names_as_meant(
            {
                "table": table,
                "queue": data["queue"] if data["queue"].strip() else None,
                "type": data["type"] if data["type"].strip() and table != Table.METRICS else None,
                "failure_reason": data["failure_reason"] if table == Table.DLQ else None,
            }
        )


class PolicyForm(RuleForm, ScheduleForm):
    reason = reason_field(
        gettext_lazy(
            "Required when another person must approve: to create, enable or shorten a DLQ policy, to go "
            "under a minimum, or to keep exports for less time."
        ),
        needed_at_times=True,
    )

    def terms(self) -> dict[str, Any]:
        return super().terms() | {name: self.cleaned_data[name] for name in ("schedule", "time_zone")}


class PolicySearchForm(forms.Form):
    q = forms.CharField(
        label=gettext_lazy("Queue, type or reason"), required=False, max_length=255, widget=forms.SearchInput
    )
    table = forms.ChoiceField(
        label=gettext_lazy("Table"), required=False, choices=lambda: [("", _("Any table")), *Table.choices]
    )

    def matches(self, policy: Policy) -> bool:
        data = self.cleaned_data
        names = (policy.queue, policy.type, FAILURE_REASONS.get(policy.failure_reason, ""))  # type: ignore[arg-type]
        is_named = any(data.get("q", "").lower() in name.lower() for name in names)
        return is_named and data.get("table", "") in ("", policy.table)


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
