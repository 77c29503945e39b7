"""Turns away text that a database would choke on, before any view can put it in a query."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.web.error_pages import bad_input_page, is_api


class StorableTextMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        # The API reads its own body, and its serializers make the same check.
        given = [
            ("path", [request.path]),
            *request.GET.lists(),
            *(() if is_api(request) else request.POST.lists()),
        ]
        for name, values in given:
            if not all(map(is_storable, [name, *values])):
                field = name if is_storable(name) else "body"
                message = _("Remove the NUL or other broken character from “%(field)s”.") % {
                    "field": field[:50]
                }
                return bad_input_page(request, message, field)
        return None
