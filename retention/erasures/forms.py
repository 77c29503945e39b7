from itertools import zip_longest
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.erasures.matching import Wanted
from retention.erasures.services import MOST_VALUES
from retention.filters.forms import IdsField
from retention.requests.forms import reason_field

_ROWS_AT_A_TIME = 3
# A browser would remember a value, or send it away to be spell-checked.
_UNREMEMBERED = {"autocomplete": "off", "spellcheck": "false", "autocapitalize": "off"}


class LeaveOutForm(forms.Form):
    except_ids = IdsField(gettext_lazy("Job ids to leave out"))

    def clean_except_ids(self) -> list[str]:
        return found.written if (found := self.cleaned_data["except_ids"]) else []


class ErasureForm(LeaveOutForm):
    reference = forms.CharField(
        label=gettext_lazy("Case reference"),
        help_text=gettext_lazy("Such as a ticket's number. The certificate names it instead of the person."),
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    reason = reason_field(
        gettext_lazy("The approver reads this, and it is kept for ever. Do not name the person."),
        required=True,
    )

    def __init__(self, data: QueryDict | None = None, *, wants_more: bool = False, **options: Any) -> None:
        """With `wants_more`, what was typed comes back unchecked, with more rows for values."""
        sent = data or QueryDict()
        numbers = range(1, MOST_VALUES + 1)
        pairs = [(sent.get(f"value_{n}", ""), sent.get(f"property_{n}", "")) for n in numbers]
        were_sent = (n for n in numbers if f"value_{n}" in sent or f"property_{n}" in sent)
        rows = max(were_sent, default=_ROWS_AT_A_TIME)
        self.numbers = numbers[: rows + _ROWS_AT_A_TIME * wants_more]
        # Blank rows move to the end, so that "Value 2" in a refusal is the second on the page.
        filled = [pair for pair in pairs if "".join(pair).strip()]
        typed = sent.copy()
        for number, pair in zip_longest(self.numbers, filled):
            typed[f"value_{number}"], typed[f"property_{number}"] = pair or ("", "")
        if wants_more:
            super().__init__(initial=typed.dict())
        else:
            super().__init__(None if data is None else typed, **options)
        for number in self.numbers:
            self.fields[f"value_{number}"] = forms.CharField(
                label=_("Value %(number)d") % {"number": number},
                required=number == 1,
                widget=forms.TextInput(_UNREMEMBERED),
            )
            self.fields[f"property_{number}"] = forms.CharField(
                label=_("JSON property of value %(number)d") % {"number": number},
                required=False,
                widget=forms.TextInput(_UNREMEMBERED),
            )

    @property
    def pairs(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"value_{number}"], self[f"property_{number}"]) for number in self.numbers]

    @property
    def has_room(self) -> bool:
        return len(self.numbers) < MOST_VALUES

    @property
    def match(self) -> list[Wanted]:
        given = (Wanted(*(self.cleaned_data[field.name] for field in pair)) for pair in self.pairs)
        return list(filter(any, given))
