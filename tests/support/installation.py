"""A real installation in a folder of its own, driven from outside as an operator would."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

PASSWORD = "correct horse battery staple"
MANAGE = (sys.executable, str(Path(__file__).parents[2] / "manage.py"))
# Without cached bytecode, each of a test's many processes would compile the whole product again.
_NOT_INHERITED = ("RETENTION_", "DJANGO_", "PYTHONDONTWRITEBYTECODE")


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

    def api(self, name):
        return Api(self.url, self.manage("issue_token", name).stdout.strip())
