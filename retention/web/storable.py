"""Turns away text that a database would choke on, or that no form could want, before any view sees it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.web.error_pages import bad_input_page, is_api

# A thousand names of the greatest length fit. Only a list of ids is ever longer.
LONGEST_FIELD = 300_000
# Above what the reader of ids takes, so that the usual excess gets its clearer answer.
MOST_LINES = 600_000


class StorableTextMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: Any) -> HttpResponse | None:
        # The API reads its own body, and its serializers make the same check.
        given = [
            ("path", [request.path]),
            *request.GET.lists(),
            *(() if is_api(request) else request.POST.lists()),
        ]
        for name, values in given:
            if problem := _problem_with(name, values):
                field = name[:50] if is_storable(name) else "body"
                return bad_input_page(request, problem % {"field": field}, field)
        return None


def _problem_with(name: str, values: list[str]) -> str:
    text = "".join(values)
    lines = text.count("\n") + text.count("\r") - text.count("\r\n")
    if lines > MOST_LINES or (name != "ids" and len(text) > LONGEST_FIELD):
        return _("“%(field)s” is far longer than this form can take. Go back, and send less.")
    if not (is_storable(name) and is_storable(text)):
        return _("Remove the NUL or other broken character from “%(field)s”.")
    return ""
