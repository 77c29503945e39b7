"""A job store that hangs, and people who keep asking for it."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests

from tests.support.installation import PASSWORD

# PostgreSQL's "ready for query", which ends a sign-in.
_SIGNED_IN = b"Z\0\0\0\x05I"
DLQ_PAGE = ("/dlq/", "/dlq/rows/", "/dlq/summary/", "/dlq/groups/")


class MuteRelay:
    """In front of PostgreSQL. While `mute`, a client signs in and then hears nothing, for good."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = parts.hostname, parts.port or 5432
        self._listener = socket.create_server(("127.0.0.1", 0))
        login = parts.netloc.rpartition("@")[0]
        address = f"{login}@127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = parts._replace(netloc=address, query="sslmode=disable").geturl()
        self.mute = False
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self.connections += 1
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(self._server) as server,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(client, selectors.EVENT_READ, server)
            selector.register(server, selectors.EVENT_READ, client)
            signed_in = False
            while True:
                for ready, _ in selector.select():
                    if not (data := ready.fileobj.recv(65_536)):
                        return
                    if not (self.mute and signed_in):
                        ready.data.sendall(data)
                    signed_in |= data.endswith(_SIGNED_IN)


class Visitor:
    """A signed-in browser, without the browser."""

    def __init__(self, url, name):
        self.url, self.session = url, requests.Session()
        form = urlsplit(self.get("/requests/").url).path
        assert self.post(form, login=name, password=PASSWORD).status_code == 302

    def get(self, path):
        return self.session.get(self.url + path, timeout=60)

    def post(self, path, **fields):
        fields["csrfmiddlewaretoken"] = self.session.cookies["csrftoken"]
        return self.session.post(self.url + path, fields, allow_redirects=False, timeout=60)


@contextmanager
def reading_the_dlq(visitor, *, readers=30, pause=1.0):
    """Each reader asks for one part of the DLQ page, and again `pause` seconds after each answer.

    Gives the list that their answers are added to.
    """
    answers, done = [], threading.Event()

    def read(path):
        headers = {} if path == "/dlq/" else {"HX-Request": "true"}
        cookies = visitor.session.cookies.get_dict()
        while not done.is_set():
            answers.append(requests.get(visitor.url + path, headers=headers, cookies=cookies, timeout=60))
            done.wait(pause)

    threads = [threading.Thread(target=read, args=(DLQ_PAGE[n % len(DLQ_PAGE)],)) for n in range(readers)]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        done.set()
        for thread in threads:
            thread.join()
