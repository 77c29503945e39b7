"""Waitress, on a thread, so that the main thread is free for signals and the worker's supervisor."""

import os
import re
import socket
import threading
import time
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.servers.basehttp import get_internal_wsgi_application
from django.db import connections
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from retention.config.environment import bracketed, env, is_loopback
from retention.core import shares
from retention.core.errors import ExpectedFailure

_DRAIN_SECONDS = 8
_REGULAR_THREADS = 8
# A browser keeps up to six open. At the limit not even a probe gets in, and a process may open 1,024 files.
_MOST_CONNECTIONS = 500
_UNSENT_BYTES = 1024 * 1024
UNREAD_SECONDS = 30


@dataclass(frozen=True)
class Bind:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Bind":
        found = re.fullmatch(
            r"(?:\[([0-9a-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*)):(\d{1,5})", text, re.ASCII
        )
        if not found or not 0 < int(found[3]) < 65536:
            raise ExpectedFailure("--bind: write HOST:PORT, such as 127.0.0.1:8000.")
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"{bracketed(self.host)}:{self.port}"


def adopt(bind: Bind) -> None:
    """Refuse an unsafe address. With no public URL set, links and allowed hosts follow this one."""
    encrypted = settings.RETENTION_PUBLIC_URL.startswith("https:")
    if not (encrypted or is_loopback(bind.host) or settings.RETENTION_ALLOW_HTTP):
        raise ExpectedFailure(
            f"RETENTION_PUBLIC_URL: on {bind} passwords would cross the network unencrypted. Set it to the "
            "https:// address of your TLS proxy, or accept that with RETENTION_ALLOW_HTTP=true."
        )
    if not env.str("RETENTION_PUBLIC_URL", ""):
        own = Bind("127.0.0.1", bind.port) if bind.host in ("0.0.0.0", "::") else bind
        settings.RETENTION_PUBLIC_URL = os.environ["RETENTION_PUBLIC_URL"] = f"http://{own}"
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, bracketed(own.host)]


def check_free(bind: Bind) -> None:
    _listen(bind).close()


def _listen(bind: Bind) -> socket.socket:
    family = socket.AF_INET6 if ":" in bind.host else socket.AF_INET
    try:
        return socket.create_server((bind.host, bind.port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise ExpectedFailure(f"--bind: cannot listen on {bind} ({cause}). Choose another.") from None


class _Channel(HTTPChannel):
    """Hangs up on a client that has stopped reading. Waitress would keep its thread and buffers for ever."""

    _read_at = 0.0

    def send(self, data: bytes, do_close: bool = True) -> int:
        if sent := super().send(data, do_close):
            self._read_at = time.monotonic()
        return sent

    def writable(self) -> bool:
        # The server's loop asks at least once a second.
        if not self.total_outbufs_len:
            self._read_at = time.monotonic()
        elif time.monotonic() - self._read_at > UNREAD_SECONDS:
            self.handle_close()
            return False
        return super().writable()


@dataclass(frozen=True)
class _SpareTask:
    channel: HTTPChannel

    def service(self) -> None:
        try:
            self.channel.service()
        finally:
            connections.close_all()


class _Threads(ThreadedTaskDispatcher):
    """Regular threads, and for when they are all busy, more spare ones than slow work can ever take.

    Only the regular ones stay connected to the console database, whose connections are scarce.
    """

    def __init__(self) -> None:
        super().__init__()
        self.set_thread_count(_REGULAR_THREADS)
        self._spare = ThreadedTaskDispatcher()
        self._spare.set_thread_count(shares.MOST_THREADS + _REGULAR_THREADS)

    def add_task(self, task: Any) -> None:
        with self.lock:
            all_busy = self.active_count + len(self.queue) >= _REGULAR_THREADS
        if all_busy:
            self._spare.add_task(_SpareTask(task))
        else:
            super().add_task(task)


class WebServer:
    def __init__(self, bind: Bind) -> None:
        self._server = create_server(
            get_internal_wsgi_application(),
            sockets=[_listen(bind)],
            _dispatcher=_Threads(),
            connection_limit=_MOST_CONNECTIONS,
            asyncore_use_poll=True,
            # A download waits for its reader well before its buffer would move to the disk.
            outbuf_high_watermark=_UNSENT_BYTES,
            outbuf_overflow=2 * _UNSENT_BYTES,
            ident="retention-console",
            # Our middleware decides whom to believe.
            clear_untrusted_proxy_headers=False,
            # Above Django's own limit, so that the usual excess gets its clearer answer.
            max_request_body_size=4 * settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )
        self._server.channel_class = _Channel
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Take no new connection, and let the requests in progress be answered."""
        self._server.accepting = False
        deadline = time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline and any(
            channel.requests or channel.total_outbufs_len
            for channel in list(self._server.active_channels.values())
        ):
            time.sleep(0.05)
