"""How every form is drawn, and how a service's refusal gets onto one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting
from django.forms.utils import flatatt
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from approvals.errors import Forbidden, Refusal
from retention.core.times import zone_names


class Renderer(TemplatesSetting):
    form_template_name = "components/form.html"
    field_template_name = "components/field.html"


class MomentInput(forms.DateTimeInput):
    """The browser's own picker, in the viewer's zone. It also shows a time given with an offset."""

    input_type = "datetime-local"

    def __init__(self, attrs: dict[str, Any] | None = None) -> None:
        super().__init__({"step": 1, **(attrs or {})})

    def format_value(self, value: Any) -> str | None:
        try:
            moment = value if isinstance(value, datetime) else datetime.fromisoformat(value or "")
            local = timezone.make_naive(moment) if timezone.is_aware(moment) else moment
        except (ValueError, OverflowError):
            return None
        return local.isoformat(timespec="seconds")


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
