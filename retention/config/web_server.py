"""Waitress, on a thread, so that the main thread is free for signals and the worker's supervisor."""

import os
import re
import socket
import threading
import time
from dataclasses import dataclass

from django.conf import settings
from django.core.servers.basehttp import get_internal_wsgi_application
from waitress.server import create_server

from retention.config.addresses import bracketed, is_loopback
from retention.config.environment import env
from retention.core.failures import ExpectedFailure

_DRAIN_SECONDS = 8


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


class WebServer:
    def __init__(self, bind: Bind) -> None:
        self._server = create_server(
            get_internal_wsgi_application(),
            sockets=[_listen(bind)],
            threads=8,
            ident="retention-console",
            # Our middleware decides whom to believe.
            clear_untrusted_proxy_headers=False,
            # Above Django's own limit, so that the usual excess gets its clearer answer.
            max_request_body_size=4 * settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )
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
