"""A TCP proxy on loopback between the workers and a database, whose links a test can cut or mute."""

import socket
import threading
from contextlib import contextmanager, suppress

import psutil

# As a client sends it: a query message, its length, its text.
_COMMIT = b"Q\0\0\0\x0bCOMMIT\0"


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Link:
    def __init__(self, client, server, flowing):
        self._client, self._server, self._flowing = client, server, flowing
        self._commit_arrives = None
        self._lose_answer = self._server_lingers = False
        self.was_cut = self.closed = False

    def cut(self, *, unnoticed_by_server=False):
        self.was_cut, self._server_lingers = True, unnoticed_by_server
        _shut(self._client)
        if not unnoticed_by_server:
            _shut(self._server)

    def cut_at_next_commit(self, *, arrives):
        """Lose the COMMIT, or let it arrive and lose the answer."""
        self._commit_arrives = arrives

    def carry(self):
        answers = threading.Thread(target=self._carry_answers, daemon=True)
        answers.start()
        with suppress(OSError):
            while data := self._client.recv(1 << 16):
                self._flowing.wait()
                if self._commit_arrives is not None and _COMMIT in data:
                    if not self._commit_arrives:
                        self.cut()
                        break
                    self._lose_answer = True
                self._server.sendall(data)
        self._flowing.wait()
        if not self._server_lingers:
            _shut(self._server)
        answers.join()
        self._client.close()
        self._server.close()
        self.closed = True

    def _carry_answers(self):
        with suppress(OSError):
            while data := self._server.recv(1 << 16):
                self._flowing.wait()
                if self._lose_answer:
                    self.cut()
                    break
                if not self.was_cut:
                    self._client.sendall(data)
        self._flowing.wait()
        _shut(self._client)


class Proxy:
    def __init__(self, server_port):
        self._server_port, self._links = server_port, {}
        self._flowing = threading.Event()
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _shut(self._listener)
        self._listener.close()

    @contextmanager
    def mute(self):
        """Nothing passes either way, not even a hang-up. What was sent meanwhile arrives afterwards."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def links_of(self, process):
        try:
            ports = [
                c.laddr.port for c in process.net_connections("tcp") if c.raddr and c.raddr.port == self.port
            ]
        except psutil.NoSuchProcess:
            return []
        return [link for port in ports if (link := self._links.get(port))]

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept(), daemon=True).start()

    def _serve(self, client, address):
        try:
            server = socket.create_connection(("127.0.0.1", self._server_port))
        except OSError:
            client.close()
            return
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link = self._links[address[1]] = Link(client, server, self._flowing)
        link.carry()
        self._links.pop(address[1], None)
