"""A real installation in a folder of its own, driven from outside as an operator would."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import psutil
import requests

PASSWORD = "correct horse battery staple"
MANAGE = (sys.executable, str(Path(__file__).parents[2] / "manage.py"))
# Without cached bytecode, each of a test's many processes would compile the whole product again.
_NOT_INHERITED = ("RETENTION_", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
_SET_UP = """
import io, sys
from django.core.management import call_command

call_command("migrate", verbosity=0)
for name, roles in {people!r}.items():
    sys.stdin = io.StringIO({password!r})
    call_command("add_user", name, *("--role=" + role for role in roles), password_stdin=True)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def answers(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def running(processes):
    """Those of these psutil processes that have not ended."""
    left = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                left.append(process)
    return left


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@cache
def _empty_tables():
    """The console database that `migrate` makes, without the keys that it pins. The folder must be held."""
    folder = tempfile.TemporaryDirectory(prefix="retention-tables-")
    site = Installation(folder.name)
    site.manage("migrate")
    with closing(sqlite3.connect(site.data / "console.sqlite3", isolation_level=None)) as database:
        database.execute("DELETE FROM keys_keypin")
    return site.data / "console.sqlite3", folder


class Api:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, method, route, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(method, f"{self.url}/api/v1/{route}", json=body, headers=headers, timeout=60)

    def call(self, method, route, body=None):
        response = self.send(method, route, body)
        assert response.ok, f"{method} {route}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get(self, route):
        return self.call("GET", route)

    def post(self, route, body=None):
        return self.call("POST", route, body or {})

    def wait(self, route, *states, seconds=90):
        def reached():
            return found if (found := self.get(route))["state"] in states else None

        return wait_for(reached, f"{route} to be {' or '.join(states)}", seconds)


class Installation:
    """Use as a context manager. Keyword arguments are environment variables."""

    def __init__(self, folder, command=MANAGE, **variables):
        self.folder, self.command = Path(folder), command
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        self.env = {
            **inherited,
            "RETENTION_DATA_DIR": str(self.data),
            "RETENTION_STORE_URL": f"sqlite:///{self.folder / 'store.sqlite3'}",
            **variables,
        }
        self.log = self.folder / "log.txt"
        self.processes = []
        self.url = ""

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        for process in self.processes:
            if process.poll() is None:
                kill_tree(process)
        if error_type and self.log.exists():
            print(self.log.read_text()[-6000:])

    def manage(self, *args, stdin=None, check=True, **variables):
        done = subprocess.run(
            [*self.command, *map(str, args)],
            env={**self.env, **variables},
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, f"{args}: {done.stdout}{done.stderr}"
        return done

    def start(self, *args, **variables):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [*self.command, *args],
                env={**self.env, **variables},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def serve(self, *args, command="serve", port=None, **variables):
        bind = f"127.0.0.1:{port or free_port()}"
        process = self.start(command, "--bind", bind, *args, **variables)
        self.url = f"http://{bind}"
        wait_for(lambda: process.poll() is not None or answers(f"{self.url}/healthz"), "the web server", 180)
        assert process.poll() is None, self.log.read_text()
        return process

    def add_user(self, name, *roles):
        self.manage(
            "add_user", name, *(f"--role={role}" for role in roles), "--password-stdin", stdin=PASSWORD
        )

    def copy_tables(self):
        """Leaves a first `migrate` only the keys to make, if this is the checkout on its default database."""
        if self.command == MANAGE and not self.env.get("RETENTION_DATABASE_URL"):
            self.data.mkdir(mode=0o700)
            shutil.copy(_empty_tables()[0], self.data)

    def set_up(self, **people):
        """`migrate`, then `add_user` for each name and its list of roles, all in one process."""
        self.copy_tables()
        self.manage("shell", "--no-imports", "-c", _SET_UP.format(people=people, password=PASSWORD))

    def api(self, name):
        return Api(self.url, self.manage("issue_token", name).stdout.strip())
