"""Turning away text that no database could store, and holding each request to its share of threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.core import shares
from retention.web.error_pages import bad_input_page, failure_page, is_api

# A thousand names of the greatest length fit. Only a list of ids is ever longer.
LONGEST_FIELD = 300_000
# Above what the reader of ids takes, so that the usual excess gets its clearer answer.
MOST_LINES = 600_000

Handler = Callable[[HttpRequest], HttpResponseBase]

# The server buffers whatever it is handed at once, and would put a whole file of payloads on its disk.
_PIECE_BYTES = 64 * 1024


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


@dataclass(frozen=True)
class _Download:
    """A response's content. Django calls `close` with the response's own, however that ends."""

    chunks: Any
    close: Callable[[], None]

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.chunks:
            for start in range(0, len(chunk), _PIECE_BYTES):
                yield chunk[start : start + _PIECE_BYTES]


class _Sending(threading.local):
    def __init__(self) -> None:
        self.place = ExitStack()


_sending = _Sending()


def share_threads(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        # A response that an outer middleware replaced is never closed, but its thread has moved on.
        _sending.place.close()
        with shares.limited() as held:
            response = get_response(request)
            if isinstance(response, StreamingHttpResponse):
                try:
                    # A download that is audited has taken its place already, before it was recorded.
                    shares.DOWNLOADS.take()
                except shares.Busy as busy:
                    return failure_page(request, busy)
                held.remove(shares.DOWNLOADS)
                place = _sending.place = ExitStack()
                place.callback(shares.DOWNLOADS.give_back)
                response.streaming_content = _Download(response.streaming_content, place.close)
            return response

    return handle
