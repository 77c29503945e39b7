"""A TCP relay in front of the test server, to cut a link with or to make it mute."""

import selectors
import socket
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit


class Relay:
    """Carries one connection."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = parts.hostname, parts.port or {"mssql": 1433}.get(parts.scheme, 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        login = parts.netloc.rpartition("@")[0]
        self.url = parts._replace(netloc=f"{login}@127.0.0.1:{self._listener.getsockname()[1]}").geturl()
        self._losing_answer = False
        self._allowance = None
        self._client = None
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def lose_next_answer(self):
        """The server gets the next statement, and the link breaks once it has begun to answer."""
        self._losing_answer = True

    def go_mute(self, *, after_bytes=0):
        """The server still gets everything. Of its answers only this much more arrives, and no hang-up."""
        self._allowance = after_bytes

    def cut(self):
        with suppress(OSError):
            (self._client or self._listener).shutdown(socket.SHUT_RDWR)

    def wait_until_cut(self):
        """Returns whether the link has ended."""
        self._thread.join(30)
        return not self._thread.is_alive()

    def _carry(self):
        with ExitStack() as stack, suppress(OSError):
            with self._listener:
                client = self._client = stack.enter_context(self._listener.accept()[0])
            server = stack.enter_context(socket.create_connection(self._server))
            selector = stack.enter_context(selectors.DefaultSelector())
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            while True:
                for ready, _ in selector.select():
                    data = ready.fileobj.recv(65_536)
                    if ready.fileobj is server and self._allowance is not None:
                        if not data:
                            selector.unregister(server)
                        data = data[: self._allowance]
                        self._allowance -= len(data)
                    elif not data or (self._losing_answer and ready.fileobj is server):
                        return
                    ready.data.sendall(data)
