"""Holds each request to the shares in `retention.core.shares`, and a download until it has been sent."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from retention.core import shares
from retention.web.error_pages import failure_page

Handler = Callable[[HttpRequest], HttpResponseBase]

# The server buffers whatever it is handed at once, and would put a whole file of payloads on its disk.
_PIECE_BYTES = 64 * 1024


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
