"""The server's side of `{% region %}`."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers, patch_vary_headers

STOP_POLLING = 286  # htmx swaps the answer in and asks no more


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def render_region(
    request: HttpRequest, template: str, context: dict[str, Any], *, title: Any = "", stop: bool = False
) -> HttpResponse:
    """The fragment alone for htmx, and inside a whole page for someone who followed the fallback link."""
    if is_htmx(request):
        response = render(request, template, context, status=STOP_POLLING if stop else 200)
    else:
        response = render(request, "web/region.html", {**context, "region": template, "region_title": title})
    patch_vary_headers(response, ["HX-Request"])
    add_never_cache_headers(response)
    return response


def reload_page() -> HttpResponse:
    """The answer to a poll when more than its region has changed."""
    return HttpResponse(status=204, headers={"HX-Refresh": "true"})
