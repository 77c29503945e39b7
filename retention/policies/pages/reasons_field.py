import re
from typing import Any

from django import forms

from retention.store.tables import FAILURE_REASONS, reason_name

_NUMBER = re.compile(r"-?[0-9]{1,10}")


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
