"""Coming back to the address that a form was posted to: by a reload, a change of theme or a sign-in."""

from functools import wraps
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.translation import gettext as _

from retention.web.shown import View


def wants_page(request: HttpRequest) -> bool:
    """A browser that is opening a page names HTML. Scripts and regions take anything."""
    return request.method in ("GET", "HEAD") and "text/html" in request.headers.get("Accept", "")


def to_page_above(request: HttpRequest) -> HttpResponse:
    """An action's address lies under its page's: `/runs/7/pause/` under `/runs/7/`."""
    above = (f"{parent}/" for parent in PurePosixPath(request.path).parents)
    path = next(filter(is_valid_path, above), "/")
    return HttpResponseRedirect(f"{path}?{request.GET.urlencode()}" if request.GET else path)


def once(view: View) -> View:
    """For a view that acts and then answers with a page, because what it shows must not be stored.

    A reload sends the same form again. Django masks the CSRF token anew for every page that it draws,
    so the token tells that form from a fresh one.
    """

    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        token = request.POST.get("csrfmiddlewaretoken")
        if not token:
            return view(request, **kwargs)
        key = f"posted:{request.path}:{token}"
        # A new session has a new CSRF secret, so no form outlives this.
        if not cache.add(key, True, settings.SESSION_COOKIE_AGE):
            messages.info(
                request, _("That was done already, and is not repeated. Its result is shown only once.")
            )
            return to_page_above(request)
        response = None
        try:
            response = view(request, **kwargs)
            return response
        finally:
            if response is None or response.status_code != 200:
                cache.delete(key)

    return guarded
