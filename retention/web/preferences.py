"""Theme, language and time zone belong to a browser, and live in its cookies."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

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
