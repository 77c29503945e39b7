"""A filter as a form. Its fields are named as the filter's parts, so one query string fits every page."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from approvals.errors import Conflict
from retention.causes.labels import labels_of
from retention.filters.id_lists import IdList, as_text, read_ids
from retention.filters.meaning import in_store
from retention.filters.unmatched import Unmatched
from retention.filters.validation import MAX_ID_LENGTH, PARTS, is_cause_id
from retention.jobs.services import filter_from_fields, search_filter
from retention.store.chokaq import FAILURE_REASONS, reason_name
from retention.store.filters import Filter, fold
from retention.store.tables import Table
from retention.web.forms import MomentField

_NUMBER = re.compile(r"-?[0-9]{1,10}")

_LONG_LIST = 1000
_LISTS = ("queues", "types", "ids", "failure_reasons", "causes")


class ReasonsField(forms.TypedMultipleChoiceField):
    """The queue adds failure reasons over time, so any number is a choice once it has been given."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, **options: Any) -> None:
        super().__init__(coerce=int, required=False, **options)

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        bound = super().get_bound_field(form, field_name)
        given = {int(text) for text in map(str, bound.value() or ()) if _NUMBER.fullmatch(text)}
        self.choices = [(reason, reason_name(reason)) for reason in sorted({*FAILURE_REASONS, *given})]
        return bound

    def to_python(self, value: Any) -> list[str]:
        return super().to_python([text for text in value or () if text])


class CausesField(forms.MultipleChoiceField):
    """Causes come from links. Each one given is a choice, even a malformed one, so that none is dropped."""

    widget = forms.CheckboxSelectMultiple

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        bound = super().get_bound_field(form, field_name)
        given = self.to_python(bound.value())
        labels = labels_of(list(filter(is_cause_id, given)))
        self.choices = [(cause, labels.get(cause, cause)) for cause in given]
        return bound

    def to_python(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, value or ())))

    def valid_value(self, value: str) -> bool:
        return True  # the filter's own check says what is wrong with it


def filter_query(chosen: Filter, **more: Any) -> str:
    parts = {name: "true" if value is True else value for name, value in chosen.as_json().items()}
    return urlencode({**more, **parts}, doseq=True)


def initial_from(query: QueryDict) -> dict[str, Any]:
    """What `filter_query` wrote, for a form's fields."""
    initial: dict[str, Any] = {name: query.getlist(name) for name in _LISTS}
    times = {name: query.get(name) for name in ("after", "before")}
    # Otherwise unticking the last cause would leave the whole DLQ chosen.
    everything = query.get("all_queues") == "true" and not any(initial["causes"])
    return initial | times | {"all_queues": everything}


def can_be_named(name: str | None) -> bool:
    """A form would drop a blank name, or split one of two lines, and so choose more than was meant."""
    return name is None or (bool(name.strip()) and not {"\r", "\n"} & set(name))


class Lines(forms.Textarea):
    def format_value(self, value: Any) -> str:
        return "\n".join(value or ())

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [line for text in data.getlist(name) for line in text.replace("\r", "\n").split("\n") if line]


class NamesField(forms.Field):
    def to_python(self, value: Any) -> list[str]:
        return [name for name in value or () if name.strip()]


def names_field(label: Any) -> NamesField:
    """One name a line, since a name may hold a comma."""
    attrs = {"rows": 3, "class": "mono", "spellcheck": "false", "placeholder": _("One on each line")}
    return NamesField(label=label, required=False, widget=Lines(attrs))


class _IdText(forms.Textarea):
    def format_value(self, value: Any) -> str:
        return as_text(value) if isinstance(value, list) else value or ""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return "\n".join(data.getlist(name))


class _BoundIds(forms.BoundField):
    @property
    def is_long(self) -> bool:
        value = self.value() or ""
        return (len(value) if isinstance(value, list) else value.count("\n")) > _LONG_LIST


class IdsField(forms.Field):
    """Pasted ids. Its initial value is a list of exact ones."""

    bound_field_class = _BoundIds

    def __init__(self, label: Any, *, rows: int = 3) -> None:
        super().__init__(
            label=label,
            help_text=_("A list, or a table with a column named Id."),
            required=False,
            widget=_IdText({"rows": rows, "class": "mono", "spellcheck": "false"}),
        )

    def to_python(self, value: Any) -> IdList | None:
        return read_ids(value) if value.strip() else None


class FilterForm(forms.Form):
    """Once it is valid, `chosen` is the filter."""

    queues = names_field(_("Queues"))
    types = names_field(_("Types"))
    ids: forms.Field = IdsField(_("Job ids"))
    failure_reasons = ReasonsField(label=_("Failure reasons"))
    causes = CausesField(label=_("Root causes"), required=False)
    # A time that comes twice is read so that the period is the shorter.
    after = MomentField(label=_("From"), required=False, fold=1)
    before = MomentField(label=pgettext_lazy("earlier than a time", "Before"), required=False)

    chosen: Filter

    def __init__(self, *args: Any, table: Table = Table.DLQ, **options: Any) -> None:
        super().__init__(*args, **options)
        self.table = table

    def clean_ids(self) -> list[str] | None:
        return (found := self.cleaned_data["ids"]) and found.written

    def clean(self) -> None:
        if not set(self.errors) & set(PARTS):
            self.chosen = self.make_filter({p: v for p in PARTS if (v := self.cleaned_data.get(p))})

    def make_filter(self, parts: dict[str, Any]) -> Filter:
        return filter_from_fields({**parts, "all_queues": "queues" not in parts}, self.table)

    def check_was_shown(self, unmatched: Unmatched) -> None:
        """Refuses to go on, unless the page that was sent listed just these ids as matching nothing."""
        if unmatched and self.data.get("unmatched") != unmatched.digest:
            raise Conflict(
                gettext(
                    "Nothing is done yet, because some ids match nothing. They are listed below. "
                    "Correct them, or press the button again to go on without them."
                ),
                "unmatched_ids",
            )


class _Adding(forms.Widget):
    """An empty control for one more value. Those already chosen ride along, and show as chips."""

    template_name = "jobs/dlq/adding.html"

    def format_value(self, value: Any) -> Any:
        return list(dict.fromkeys(each for each in value or () if each))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return data.getlist(name)


class _AddingChoice(_Adding):
    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {**super().get_context(name, value, attrs), "choices": FAILURE_REASONS.items()}


class DlqFilterForm(FilterForm):
    queues = NamesField(label=_("Queue"), required=False, widget=_Adding({"list": "known-queues"}))
    types = NamesField(label=_("Type"), required=False, widget=_Adding)
    ids = NamesField(label=_("Id"), required=False, widget=_Adding)
    failure_reasons = ReasonsField(label=_("Reason"), widget=_AddingChoice)
    causes = CausesField(label=_("Root cause"), required=False, widget=forms.MultipleHiddenInput)

    def clean_ids(self) -> list[str]:
        """A value is one id from a link, or a list that was pasted into the box."""
        values, lists = self.cleaned_data["ids"], {}
        for value in values:
            with suppress(ValidationError):
                if len(found := read_ids(value).written) > 1:
                    lists[value] = found
        short = [value for value in lists if len(value) <= MAX_ID_LENGTH]
        real = in_store(self.table)("ids", short) if short else set()
        return [
            key for value in values for key in ([value] if fold(value) in real else lists.get(value, [value]))
        ]

    def make_filter(self, parts: dict[str, Any]) -> Filter:
        return search_filter(parts, self.table)
