from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.core.periods import clean_period
from retention.filters import id_lists
from retention.filters.forms import IdsField, ReasonsField, names_field
from retention.filters.validation import MAX_IDS
from retention.holds.services import check_still_to_come
from retention.requests.forms import reason_field
from retention.store.tables import Table
from retention.web.components.figures import number
from retention.web.forms import MomentField


class HoldForm(forms.Form):
    table = forms.ChoiceField(
        label=gettext_lazy("Table"),
        choices=[(table.value, table.label) for table in (Table.DLQ, Table.ARCHIVE)],
        widget=forms.RadioSelect,
    )
    queues = names_field(gettext_lazy("Queues"))
    all_queues = forms.BooleanField(label=gettext_lazy("All queues"), required=False)
    types = names_field(gettext_lazy("Job types"))
    failure_reasons = ReasonsField(
        label=gettext_lazy("Failure reasons"),
        help_text=gettext_lazy("With none ticked, any reason."),
    )
    after = MomentField(label=gettext_lazy("From"), required=False)
    # Of a time that comes twice, the one that keeps more.
    before = MomentField(label=gettext_lazy("Up to, not including"), required=False, fold=1)
    younger_than = forms.CharField(
        label=gettext_lazy("Only while a row is younger than"),
        help_text=gettext_lazy("Such as 90d or 7y. Each row is kept at least that long, and then let go."),
        required=False,
    )
    until = MomentField(
        label=gettext_lazy("The hold ends at"),
        help_text=gettext_lazy("It then ends with nobody's approval. Operators are warned some days before."),
        required=False,
        fold=1,
    )
    ids = IdsField(gettext_lazy("Paste ids"), rows=4)
    id_file = forms.FileField(label=gettext_lazy("Or upload them"), required=False)
    reason = reason_field(gettext_lazy("Whoever is asked to release the hold reads this."), required=True)

    def __init__(self, data: Any = None, files: Any = None, *, initial: Any = None) -> None:
        super().__init__(data, files, initial=initial)
        self.fields["id_file"].help_text = _(
            "Text, or CSV with a column named Id. Up to %(ids)s ids and %(size)d MB."
        ) % {"ids": number(MAX_IDS), "size": id_lists.MAX_MEGABYTES}

    def clean_younger_than(self) -> str:
        text = self.cleaned_data["younger_than"]
        return text and clean_period(text)

    def clean_until(self) -> datetime | None:
        return check_still_to_come(self.cleaned_data["until"])

    def clean_id_file(self) -> id_lists.IdList | None:
        if not (upload := self.cleaned_data["id_file"]):
            return None
        id_lists.check_size(upload.size)
        return id_lists.read_id_file(upload.read())

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("ids") and data.get("id_file"):
            self.add_error("ids", _("Paste ids or upload them, not both."))
        if not self.errors and not (data["queues"] or data["all_queues"] or self.id_list):
            self.add_error("queues", _("Name a queue, tick “All queues”, or give ids."))
        return data

    @property
    def id_list(self) -> id_lists.IdList | None:
        return self.cleaned_data["ids"] or self.cleaned_data["id_file"]

    def filter(self) -> dict[str, Any]:
        data = self.cleaned_data
        parts = {name: data[name] for name in ("queues", "all_queues", "types", "after", "before")}
        parts["ids"] = self.id_list and self.id_list.written
        # The boxes are hidden for the archive, where a tick left over could not be taken back.
        parts["failure_reasons"] = data["table"] == Table.DLQ and data["failure_reasons"]
        # No field has these. Passed on, they are refused, where dropping them would hold other rows.
        parts["causes"] = self.data.get("causes") and [self.data["causes"]]
        return {name: value for name, value in parts.items() if value}

    @contextmanager
    def errors_by_part(self) -> Iterator[None]:
        """The service reports every part under "filter", as "part: message". Here each has its own field."""
        try:
            yield
        except ValidationError as error:
            for message in getattr(error, "message_dict", {}).get("filter", ()):
                part, _colon, rest = message.partition(": ")
                if part in self.fields:
                    raise ValidationError({part: rest}) from None
            raise

    def keep_uploaded_ids(self) -> None:
        """In the box, for a form that is shown again: a browser forgets the file."""
        if uploaded := self.cleaned_data["id_file"]:
            data = self.data.copy()  # type: ignore[attr-defined]
            data["ids"] = id_lists.as_text(uploaded.written)
            self.data, self.files = data, MultiValueDict()

    def ask_for_file_again(self) -> None:
        """A browser forgets the file of a refused form, and without it the hold would cover other rows."""
        if self.errors and self.files.get("id_file") and "id_file" not in self.errors:
            self.add_error("id_file", _("Choose the file again."))


def initial_values(query: QueryDict) -> dict[str, Any]:
    values: dict[str, Any] = {name: query.getlist(name) for name in ("queues", "types", "ids")}
    return values | {
        "table": query.get("table") or Table.DLQ,
        "all_queues": query.get("all_queues", "").lower() in ("true", "1", "on"),
        "failure_reasons": query.getlist("failure_reasons"),
        "after": query.get("after"),
        "younger_than": query.get("younger_than"),
        "until": _rounded_up(query.get("until", "")),
        "before": _rounded_up(query.get("before", "")),
    }


def _rounded_up(text: str) -> datetime | None:
    """The field has whole seconds, and cutting the fraction off would leave the newest rows out."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment + timedelta(microseconds=-moment.microsecond % 1_000_000)
    return None
