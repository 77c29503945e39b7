"""A limit on the whole of a call to another server.

smtplib, requests and Apprise limit only each wait for a byte, so a server that drips never times out, and
none of them limits a name lookup. Nor do they hand out their sockets, so we learn of those from
Python's `socket.connect` audit event.
"""

import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


class _Sockets:
    """Those that one call has connected."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: list[socket.socket] = []
        self._is_cut = False

    def add(self, connecting: socket.socket) -> None:
        with self._lock:
            if self._is_cut:
                raise TimeoutError
            self._open.append(connecting.dup())  # TLS takes the original's descriptor away

    def cut(self) -> None:
        with self._lock:
            self._is_cut = True
            for duplicate in self._open:
                with duplicate, suppress(OSError):
                    duplicate.shutdown(socket.SHUT_RDWR)


_sockets: ContextVar[_Sockets | None] = ContextVar("sockets_of_this_call", default=None)


@cache
def _watch_connections() -> None:
    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and (sockets := _sockets.get()):
            sockets.add(arguments[0])

    sys.addaudithook(notice)


def within(seconds: float, call: Callable[[], T]) -> T:
    """The call's result, or TimeoutError. Either way its connections are cut, so nothing is sent later.

    It runs on another thread, so it must not use the console database.
    """
    _watch_connections()
    sockets = _Sockets()
    outcome: Future[T] = Future()

    def run() -> None:
        _sockets.set(sockets)
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name="outside call", daemon=True).start()
    try:
        return outcome.result(seconds)
    finally:
        sockets.cut()
