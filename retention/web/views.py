"""The pages that belong to no feature: preferences, and the API's reference."""

from collections import defaultdict
from typing import Any, NamedTuple

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_safe

from retention.web.api.schema import description
from retention.web.forms import ZoneSelect, status_of, zone_choices
from retention.web.preferences import (
    DETECTED_TIME_ZONE_COOKIE,
    THEME_COOKIE,
    THEMES,
    TIME_ZONE_COOKIE,
    remember,
    theme_of,
    zone_in,
)

Schema = dict[str, Any]

_DEEPEST = 3


class PreferencesForm(forms.Form):
    """A switch sends one field alone, and the others stay as they are."""

    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        help_text=_("Times are shown and entered in this zone. Each policy's schedule keeps its own."),
        widget=ZoneSelect,
    )
    language = forms.ChoiceField(label=_("Language"), choices=settings.LANGUAGES)
    theme = forms.ChoiceField(label=_("Theme"), choices=[(value, label) for value, label, _icon in THEMES])

    def __init__(self, data: Any, *, detected_zone: str, initial: dict[str, str]) -> None:
        super().__init__(data and {**initial, **data.dict()}, initial=initial)
        automatic = _("As in this browser (%(zone)s)") % {"zone": detected_zone or settings.TIME_ZONE}
        self.fields["time_zone"].choices = [("auto", automatic), *zone_choices()]  # type: ignore[attr-defined]


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def preferences(request: HttpRequest) -> HttpResponse:
    initial = {
        "time_zone": zone_in(request, TIME_ZONE_COOKIE) or "auto",
        "language": get_language() or settings.LANGUAGE_CODE,
        "theme": theme_of(request),
    }
    detected = zone_in(request, DETECTED_TIME_ZONE_COOKIE)
    form = PreferencesForm(request.POST or None, detected_zone=detected, initial=initial)
    back = _way_back(request)
    if not form.is_valid():
        return render(request, "web/preferences.html", {"form": form, "back": back}, status=status_of(form))
    response = HttpResponseRedirect(back)
    cookies = {
        "time_zone": TIME_ZONE_COOKIE,
        "language": settings.LANGUAGE_COOKIE_NAME,
        "theme": THEME_COOKIE,
    }
    for name, value in form.cleaned_data.items():
        if name in request.POST:
            remember(response, cookies[name], "" if value == "auto" else value)
    return response


def _way_back(request: HttpRequest) -> str:
    asked = request.POST.get("next") or request.GET.get("next", "")
    is_ours = asked.startswith("/") and asked.isprintable() and url_has_allowed_host_and_scheme(asked, None)
    return asked if is_ours else "/"


class Field(NamedTuple):
    name: str
    type: str
    required: bool
    help: str


@require_safe
def api_reference(request: HttpRequest) -> HttpResponse:
    groups = defaultdict(list)
    for path, operations in description()["paths"].items():
        for method, operation in operations.items():
            groups[operation["tags"][0]].append(
                {"method": method.upper(), "path": path, **_explain(operation)}
            )
    context = {"groups": sorted(groups.items()), "public_url": settings.RETENTION_PUBLIC_URL}
    return render(request, "web/api_reference.html", context)


def _explain(operation: Schema) -> dict[str, Any]:
    query = [
        Field(
            each["name"], _type_of(each["schema"]), each.get("required", False), each.get("description", "")
        )
        for each in operation.get("parameters", ())
        if each["in"] == "query"
    ]
    answers = [
        (status, ", ".join(answer.get("content", ())), _fields_of(_json_of(answer)))
        for status, answer in operation["responses"].items()
        if status.startswith("2")
    ]
    body = _fields_of(_json_of(operation.get("requestBody", {})))
    return {"help": operation.get("description", ""), "query": query, "body": body, "answers": answers}


def _json_of(message: Schema) -> Schema:
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _resolved(schema: Schema) -> Schema:
    if "$ref" in schema:
        return description()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if parts := schema.get("allOf") or schema.get("oneOf"):
        return {**_resolved(parts[0]), **schema}
    return schema


def _fields_of(schema: Schema, prefix: str = "") -> list[Field]:
    """Nested objects are flattened: `left_out.held`, `results[].id`."""
    schema, fields = _resolved(schema), []
    for name, declared in schema.get("properties", {}).items():
        inner = _resolved(declared)
        required = name in schema.get("required", ())
        fields.append(Field(prefix + name, _type_of(inner), required, declared.get("description", "")))
        if prefix.count(".") < _DEEPEST:
            fields += _fields_of(
                inner.get("items", inner), f"{prefix}{name}{'[]' if 'items' in inner else ''}."
            )
    return fields


def _type_of(schema: Schema) -> str:
    schema = _resolved(schema)
    if "enum" in schema:
        name = " | ".join(map(str, schema["enum"]))
    elif "items" in schema:
        name = f"[{_type_of(schema['items'])}]"
    else:
        name = schema.get("format") or schema.get("type", "any")
    return f"{name} | null" if schema.get("nullable") else name
