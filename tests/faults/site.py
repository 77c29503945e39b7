"""One installation on two machines, with a server for each database and a proxy in front of each server."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, suppress

import psutil

from tests.faults import witness
from tests.faults.clock import HostClock
from tests.faults.director import Director
from tests.faults.disk import Disk, Share
from tests.faults.proxy import Proxy
from tests.faults.server import Server
from tests.faults.traffic import HELD_TYPE, KEEP_DAYS, QUEUE
from tests.support.installation import MANAGE, Installation, wait_for
from tests.support.queue import Queue

BATCH_SIZE = 10
# Between faults that are far apart, so that little time goes on batches that nothing happens to.
LARGEST_BATCH_SIZE = 200
# No fault excuses one of these, even where the worker logs it and carries on.
_BUG = re.compile(
    r'"error":"(?:Assertion|Attribute|Index|Key|Name|Programming|Runtime|Type|Value|ZeroDivision)Error\b.*'
)
LEASE_SECONDS = 3


def send(number, *processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Machine:
    """A `qcluster` command: the supervisor, and the cluster under it."""

    def __init__(self, installation):
        self._installation = installation
        self.start()

    def start(self):
        self.command = self._installation.start("qcluster")
        self.supervisor = psutil.Process(self.command.pid)

    def processes(self):
        return [self.supervisor, *self.supervisor.children(recursive=True)]


class Site:
    def __init__(self, folder, bucket=None):
        """Its exports are in `share`, unless it is given a bucket."""
        self.folder, self.bucket = folder, bucket
        self._s3 = bucket and bucket.client()
        with ExitStack() as self._stack:
            self._set_up()
            self._stack = self._stack.pop_all()

    def close(self):
        self._stack.close()

    def ask(self, name, **arguments):
        """Have a person do something. See probe/desk.py."""
        print(json.dumps([name, arguments]), file=self._desk.stdin, flush=True)
        answer = self._desk.stdout.readline()
        assert answer, f"{name} failed:\n{self.log.read_text()[-3000:]}"
        return json.loads(answer)

    def logged_bugs(self):
        return _BUG.findall(self.log.read_text())

    def stored(self, folder):
        """The content of each file in a folder of the export storage, by its name."""
        found = {}
        if self.bucket:
            prefix = f"{self.bucket.prefix}/"
            for item in self._s3.list_objects_v2(Bucket=self.bucket.name, Prefix=f"{prefix}{folder}/")[
                "Contents"
            ]:
                with suppress(self._s3.exceptions.NoSuchKey):
                    answer = self._s3.get_object(Bucket=self.bucket.name, Key=item["Key"])
                    found[item["Key"].removeprefix(prefix)] = answer["Body"].read()
        for path in self.share.path.glob(f"{folder}/*"):
            with suppress(FileNotFoundError):  # the chores go on clearing
                found[f"{folder}/{path.name}"] = path.read_bytes()
        return found

    def restart_ended_machines(self):
        """As a service manager would. One that starts while the console database is away exits at once."""
        for machine in self.machines:
            if machine.command.poll() is not None:
                machine.start()

    def machine_of(self, process):
        """None for a process that has ended."""
        return next((machine for machine in self.machines if process in machine.processes()), None)

    def _own(self, resource):
        self._stack.callback(resource.close)
        return resource

    def _set_up(self):
        self.store = self._own(Server(self.folder / "store.txt"))
        self.console = self._own(Server(self.folder / "console.txt"))
        self.store.start()
        self.console.start()
        self.queue = Queue(self.store.url).create()
        witness.install(self.store)
        self.store_proxy = self._own(Proxy(self.store.port))
        self.console_proxy = self._own(Proxy(self.console.port))
        self.share, self.director = Share(self._own(Disk(megabytes=64))), self._own(Director())
        self.clock = self._own(HostClock(self.folder / "clock"))
        installation = Installation(
            self.folder,
            DJANGO_SETTINGS_MODULE="tests.faults.probe.settings",
            RETENTION_STORE_URL=f"postgres://{witness.CONSOLE_LOGIN}@127.0.0.1:{self.store_proxy.port}/postgres",
            RETENTION_DATABASE_URL=f"postgres://postgres@127.0.0.1:{self.console_proxy.port}/postgres",
            RETENTION_BATCH_SIZE=str(LARGEST_BATCH_SIZE),
            RETENTION_LEASE_SECONDS=str(LEASE_SECONDS),
            RETENTION_DUTY_CYCLE="1",
            RETENTION_SECRET_KEY=os.urandom(32).hex(),
            RETENTION_TEST_CLOCK=str(self.clock.path),
            RETENTION_TEST_DIRECTOR_PORT=str(self.director.port),
            **self.bucket.variables if self.bucket else {"RETENTION_EXPORT_STORAGE": str(self.share.path)},
        )
        self._stack.enter_context(installation)
        self.log, self.keys = installation.log, installation.data / "keys"
        self._desk = subprocess.Popen(
            [*MANAGE, "shell", "--no-imports", "-c", "from tests.faults.probe.desk import main; main()"],
            env={**installation.env, "RETENTION_LEASE_SECONDS": "600"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._own(self.log.open("a")),
            text=True,
        )
        self._stack.enter_context(self._desk)
        self._stack.callback(self._desk.kill)
        self.ask("agree_rules", queue=QUEUE, keep=f"{KEEP_DAYS}d", held_type=HELD_TYPE)
        witness.keep_pruned_rows(self.console)
        self.machines = [Machine(installation), Machine(installation)]
        wait_for(lambda: len(self.console.query("SELECT 1 FROM worker_heartbeat")) > 1, "both workers", 240)
