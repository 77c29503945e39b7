"""A TCP relay in front of the test server, to cut a link with."""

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
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def lose_next_answer(self):
        """The server gets the next statement, and the link breaks once it has begun to answer."""
        self._losing_answer = True

    def wait_until_cut(self):
        self._thread.join(30)

    def _carry(self):
        with ExitStack() as stack, suppress(OSError):
            with self._listener:
                client = stack.enter_context(self._listener.accept()[0])
            server = stack.enter_context(socket.create_connection(self._server))
            selector = stack.enter_context(selectors.DefaultSelector())
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            while True:
                for ready, _ in selector.select():
                    data = ready.fileobj.recv(65_536)
                    if not data or (self._losing_answer and ready.fileobj is server):
                        return
                    ready.data.sendall(data)
