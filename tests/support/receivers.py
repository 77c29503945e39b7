"""A real mail server and a real webhook receiver on loopback, which keep what they are sent."""

import email
import email.policy
import json
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from tests.support.installation import free_port


class Mailbox(list):
    def __init__(self, port):
        self.port, self.refusals = port, {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_server(port=None, **options):
    """`options` go to aiosmtpd."""
    mailbox = Mailbox(port or free_port())
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60, **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()


class Posts(list):
    status, port = 200, 0


@contextmanager
def webhook_receiver(tls=None):
    posts = Posts()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if posts.status == 200:
                posts.append(body)
            self.send_response(posts.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        posts.port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield posts
        finally:
            server.shutdown()


class Calls:
    port = made = hung_up = 0


@contextmanager
def dripping_server(opening, tls=None):
    """Begins an answer, and adds a byte to it too often for any timeout. After 30 s it has had enough."""
    calls = Calls()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            calls.made += 1
            with suppress(OSError):
                self.request.sendall(opening)
                for _ in range(600):
                    time.sleep(0.05)
                    self.request.sendall(b"x")
                return
            calls.hung_up += 1

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        calls.port, server.daemon_threads = server.server_address[1], True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield calls
        finally:
            server.shutdown()
