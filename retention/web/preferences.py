"""Theme, language and time zone belong to a browser, and live in its cookies."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from retention.core.times import zone_names

THEME_COOKIE = "theme"
TIME_ZONE_COOKIE = "time_zone"
DETECTED_TIME_ZONE_COOKIE = "browser_time_zone"  # written by console.js
_A_YEAR = 365 * 24 * 3600

# (value, label, icon)
THEMES = (("auto", _("Auto"), "monitor"), ("light", _("Light"), "sun"), ("dark", _("Dark"), "moon"))


def theme_of(request: HttpRequest) -> str:
    chosen = request.COOKIES.get(THEME_COOKIE)
    return chosen if chosen in ("light", "dark") else "auto"


def remember(response: HttpResponse, cookie: str, value: str) -> None:
    if value:
        secure = settings.SESSION_COOKIE_SECURE
        response.set_cookie(cookie, value, max_age=_A_YEAR, secure=secure, httponly=True, samesite="Lax")
    else:
        response.delete_cookie(cookie, samesite="Lax")


def zone_in(request: HttpRequest, cookie: str) -> str:
    """Empty unless the cookie names a real zone."""
    name = request.COOKIES.get(cookie, "")
    return name if name in zone_names() else ""


class ViewerTimeZoneMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        zone = zone_in(request, TIME_ZONE_COOKIE) or zone_in(request, DETECTED_TIME_ZONE_COOKIE)
        with timezone.override(zone if zone and not request.path.startswith("/api/") else None):
            return self.get_response(request)


def console(request: HttpRequest) -> dict[str, Any]:
    """Needs no database, so that error pages can use it too."""
    return {"environment": settings.RETENTION_ENVIRONMENT, "theme": theme_of(request)}
