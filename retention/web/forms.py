"""How every form is drawn, and how a service's refusal gets onto one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting
from django.forms.utils import flatatt
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Forbidden, Refusal
from approvals.text import MAX_NOTE_LENGTH, with_plain_breaks
from retention.core.times import zone_names


class Renderer(TemplatesSetting):
    form_template_name = "components/form.html"
    field_template_name = "components/field.html"


class NoteField(forms.CharField):
    """A reason or a comment. One `needed_at_times` is not called optional: its help says when."""

    def __init__(self, *, rows: int = 2, needed_at_times: bool = False, **options: Any) -> None:
        super().__init__(max_length=MAX_NOTE_LENGTH, widget=forms.Textarea({"rows": rows}), **options)
        self.needed_at_times = needed_at_times

    def to_python(self, value: Any) -> str:
        return with_plain_breaks(super().to_python(value) or "")


def _readings(local: datetime) -> list[datetime]:
    """When the viewer's clock shows this time: once, or round a clock change twice or never."""
    zone = timezone.get_current_timezone()
    first, second = (local.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.utcoffset() == second.utcoffset():
        return [first]
    return [first, second] if first.timestamp() < second.timestamp() else []


class MomentInput(forms.DateTimeInput):
    """The browser's own picker, in the viewer's zone. It also shows a time given with an offset.

    The picker knows no offsets, so a time that a clock change repeats gets a choice of the two beside it.
    """

    input_type = "datetime-local"

    def __init__(self, attrs: dict[str, Any] | None = None, *, fold: int = 0) -> None:
        super().__init__({"step": 1, **(attrs or {})})
        self.fold = fold

    def _local(self, value: Any) -> datetime | None:
        try:
            moment = value if isinstance(value, datetime) else datetime.fromisoformat(value or "")
            return timezone.make_naive(moment) if moment.tzinfo else moment.replace(fold=self.fold)
        except (ValueError, OverflowError):
            return None

    def format_value(self, value: Any) -> str | None:
        return local.isoformat(timespec="seconds") if (local := self._local(value)) else None

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        picker = super().render(name, value, attrs, renderer)
        if not (local := self._local(value)) or len(readings := _readings(local)) < 2:
            return picker
        labels = (_("Before the clocks go back (%(zone)s)"), _("After the clocks go back (%(zone)s)"))
        choices = [(f"{each:%z}", labels[each.fold] % {"zone": each.tzname()}) for each in readings]
        select = forms.Select({"aria-label": _("This time comes twice")}, choices)
        return picker + select.render(f"{name}_offset", choices[local.fold][0], renderer=renderer)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        text, offset = data.get(name), data.get(f"{name}_offset")
        if offset and (local := self._local(text)) and len(readings := _readings(local)) == 2:
            return next((each.isoformat() for each in readings if f"{each:%z}" == offset), text)
        return text


class MomentField(forms.DateTimeField):
    """Gives UTC. A time that a clock change skips is the moment of that change.

    One that it repeats is the first, or with `fold=1` the second, unless the viewer chose.
    """

    default_error_messages = {"invalid": gettext_lazy("Write a time such as 2026-03-01 09:00.")}

    def __init__(self, *, fold: int = 0, **options: Any) -> None:
        super().__init__(widget=MomentInput(fold=fold), **options)
        self.fold = fold

    def prepare_value(self, value: Any) -> Any:
        return value  # with its offset, which tells a repeated time from its twin

    def to_python(self, value: Any) -> datetime | None:
        try:
            moment = self._parse(value)
            if moment is None or moment.tzinfo:
                return moment and moment.astimezone(UTC)
            while not (readings := _readings(moment)):
                moment = moment.replace(second=0, microsecond=0) + timedelta(minutes=1)
            return readings[-self.fold].astimezone(UTC)
        except (ValueError, OverflowError):
            raise ValidationError(self.error_messages["invalid"], code="invalid") from None

    def _parse(self, value: Any) -> datetime | None:
        """As written, where Django would add the viewer's zone and refuse the times round a clock change."""
        if isinstance(value, str) and (moment := parse_datetime(value.strip())):
            return moment
        if isinstance(value, datetime):
            return value
        with timezone.override(UTC):
            moment = super().to_python(value)
        return moment and moment.replace(tzinfo=None)


class ZoneSelect(forms.Select):
    """Django's Select renders a template for each of 600 zones, which is slow."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        labels: dict[str, Any] = dict(self.choices)
        if value:
            # An unknown zone stays chosen, to be refused, where a browser would pick the first in the list.
            labels.setdefault(value, value)
        rows = ((zone, " selected" if zone == value else "", label) for zone, label in labels.items())
        options = format_html_join("", '<option value="{}"{}>{}</option>', rows)
        attributes = flatatt(self.build_attrs(self.attrs, attrs))
        return format_html('<select name="{}"{}>{}</select>', name, attributes, options)


def zone_choices() -> list[tuple[str, str]]:
    return [(name, name.replace("_", " ")) for name in sorted(zone_names())]


@contextmanager
def errors_on(form: BaseForm, rename: Mapping[str, str] | None = None) -> Iterator[None]:
    """Puts a service's ValidationError or Refusal on a validated form, and carries on after the block.

    `rename` maps the service's field names to the form's. An error of any other field goes on top.
    """
    try:
        yield
    except ValidationError as error:
        by_field = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        for name, messages in by_field.items():
            field = (rename or {}).get(name, name)
            form.add_error(field if field in form.fields else None, ValidationError(messages))
    except Refusal as refusal:
        code = "forbidden" if isinstance(refusal, Forbidden) else "conflict"
        form.add_error(None, ValidationError(str(refusal), code=code))


def status_of(form: BaseForm) -> int:
    """The HTTP status for a page that shows this form, as the API would answer."""
    if form.has_error(NON_FIELD_ERRORS, "forbidden"):
        return 403
    if form.has_error(NON_FIELD_ERRORS, "conflict"):
        return 409
    return 400 if form.errors else 200
