"""Filters as chips: removable ones for a list's query string, fixed ones for a stored filter."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from django.forms import BaseForm, BooleanField, BoundField
from django.http import HttpRequest
from django.template import Context, Library
from django.utils.choices import flatten_choices
from django.utils.translation import gettext as _

from retention.causes.labels import labels_of
from retention.store.chokaq import reason_name
from retention.web.components.markup import component
from retention.web.components.times import moment_text
from retention.web.paging import PAGING_PARAMETERS

register = Library()

# A filter may list 100,000 ids. Past these many, the rest fold away, and then are only counted.
_SHOWN_IDS = 3
_SHOWN_NAMES = 8
_MOST_LISTED = 500


@register.simple_tag(takes_context=True)
def filter_chips(context: Context, form: BaseForm) -> str:
    request: HttpRequest = context["request"]
    fields = form.visible_fields() + form.hidden_fields()
    chips = [
        {"label": field.label, "text": _text_of(field, value), "url": _url(request, [field.html_name], value)}
        for field in fields
        for value in dict.fromkeys(request.GET.getlist(field.html_name))
        if value
    ]
    clear_url = _url(request, [field.html_name for field in fields])
    return component("filter_chips", chips=chips, clear_url=clear_url)


@register.simple_tag
def stored_filter(data: Mapping[str, Any]) -> str:
    """`data` is a `Filter.as_json()`. If its ids were cut short, `id_count` says how many there are."""
    lists = (
        (_("Root cause"), list(labels_of(data.get("causes", ())).values()), _SHOWN_NAMES),
        (_("Queue"), data.get("queues", ()), _SHOWN_NAMES),
        (_("Type"), data.get("types", ()), _SHOWN_NAMES),
        (_("Reason"), [reason_name(reason) for reason in data.get("failure_reasons", ())], _SHOWN_NAMES),
        (_("Id"), data.get("ids", ()), _SHOWN_IDS),
    )
    parts: list[dict[str, Any]] = [
        {
            "label": label,
            "shown": values[:shown],
            "more": len(values[shown:]),
            "folded": values[shown:_MOST_LISTED],
            "unlisted": len(values[_MOST_LISTED:]),
        }
        for label, values, shown in lists
    ]
    if "id_count" in data:
        ids = parts[-1]
        ids["more"] = data["id_count"] - len(ids["shown"])
        ids["unlisted"] = ids["more"] - len(ids["folded"])
    return component("stored_filter", filter=data, parts=parts)


def _text_of(field: BoundField, value: str) -> str:
    if isinstance(field.field, BooleanField):
        return _("Yes") if field.field.to_python(value) else _("No")
    cleaned = getattr(field.form, "cleaned_data", {}).get(field.name) if not field.errors else None
    if isinstance(cleaned, datetime):
        return moment_text(cleaned, seconds=bool(cleaned.second))
    choices: Iterable[tuple[Any, Any]] = flatten_choices(getattr(field.field, "choices", ()))
    return next((str(label) for key, label in choices if str(key) == value), value)


def _url(request: HttpRequest, names: Collection[str], value: str | None = None) -> str:
    """The first page of this list, without these parameters or without one value of them."""
    query = request.GET.copy()
    for name, values in request.GET.lists():
        if name in PAGING_PARAMETERS or (name in names and value is None):
            del query[name]
        else:
            query.setlist(name, [each for each in values if each and (name not in names or each != value)])
    return f"?{query.urlencode()}"
