from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods

from retention.web.forms import ZoneSelect, status_of, zone_choices
from retention.web.preferences import (
    DETECTED_TIME_ZONE_COOKIE,
    THEME_COOKIE,
    THEMES,
    TIME_ZONE_COOKIE,
    remember,
    theme_of,
)
from retention.web.time_zones import zone_in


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
