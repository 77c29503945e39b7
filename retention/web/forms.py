"""How every form is drawn, and how a service's refusal gets onto one."""

from datetime import datetime
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.utils import timezone

from approvals.form_errors import errors_on, status_of

__all__ = ["MomentInput", "Renderer", "errors_on", "status_of"]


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
