"""Pages show times in the zone that the viewer chose, or else in their browser's. The API keeps to UTC."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from retention.core.time_zones import zone_names
from retention.web.preferences import DETECTED_TIME_ZONE_COOKIE, TIME_ZONE_COOKIE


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
