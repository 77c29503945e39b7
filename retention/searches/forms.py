from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from retention.filters.forms import FilterForm
from retention.filters.validation import PARTS
from retention.jobs.services import filter_from_fields
from retention.store.filters import Filter


class SearchForm(FilterForm):
    # No `maxlength`, with which a browser would cut pasted text short and say nothing.
    text = forms.CharField(
        label=_("Text to look for"),
        help_text=_("Case is ignored. Every character counts as written, spaces too."),
        strip=False,
        # A browser would remember it, or send it away to be spell-checked.
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def make_filter(self, parts: dict[str, Any]) -> Filter:
        return filter_from_fields({**parts, "all_queues": "queues" not in parts}, self.table, by_cause=True)

    @property
    def is_narrowed(self) -> bool:
        return any(self[part].value() for part in PARTS if part in self.fields)
