"""A PostgreSQL server of the tests' own, which they may stop, crash, back up and starve of space."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from tests.faults.disk import Disk
from tests.support.installation import free_port, wait_for
from tests.support.requirements import need

# Only processes are crashed here, never the kernel, so a write that was not synced survives all the same.
_SETTINGS = ("fsync=off", "shared_buffers=16MB", "min_wal_size=2MB", "max_wal_size=16MB")
# PostgreSQL refuses to run as root.
_OWNER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return need(shutil.which(name) or (debian and debian[-1]), "PostgreSQL's server programs")


class Server:
    def __init__(self, log):
        initdb = _program("initdb")
        self.log, self.port, self.disk = log, free_port(), Disk(megabytes=256)
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self._process = self._connection = None
        self._data, self._backup = self.disk.path / "data", self.disk.path / "backup"
        if _OWNER:
            shutil.chown(self.disk.path, "postgres")
        options = [
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
            "--wal-segsize=1",
        ]
        assert self._launch(initdb, self._data, *options).wait() == 0, log.read_text()

    def start(self):
        """Returns once it takes connections. One that ran out of space may have ended by itself."""

        def answers():
            if self._process is None or self._process.poll() is not None:
                options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", *(f"--{s}" for s in _SETTINGS)]
                self._process = self._launch(_program("postgres"), self._data, *options)
            with suppress(psycopg.OperationalError):
                return self.query("SELECT 1")

        wait_for(answers, "PostgreSQL to start")

    def stop(self, *, crash=False):
        """After a crash, the next start replays the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
        self._disconnect()

    def close(self):
        self.stop(crash=True)
        self.disk.close()

    def back_up(self):
        """While it runs."""
        options = ["-d", self.url, "--checkpoint=fast", "--no-sync", "--no-manifest"]
        assert self._launch(_program("pg_basebackup"), self._backup, *options).wait() == 0, (
            self.log.read_text()
        )

    def put_backup_back(self):
        """While it is stopped."""
        shutil.rmtree(self._data)
        self._backup.rename(self._data)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, row_factory=dict_row)

    def query(self, sql, *values):
        try:
            self._connection = self._connection or self.connect()
            cursor = self._connection.execute(sql, values or None)
        except psycopg.OperationalError:
            self._disconnect()
            raise
        return cursor.fetchall() if cursor.description else []

    def refuses_to_write(self):
        """Asks for a new file of its log, as any write would before long."""
        try:
            self.query("SELECT pg_logical_emit_message(true, '', repeat('x', 4000000))")
        except psycopg.OperationalError:
            return True
        return False

    def _disconnect(self):
        if self._connection:
            self._connection.close()
        self._connection = None

    def _launch(self, program, folder, *options):
        with self.log.open("a") as log:
            command = [program, "-D", folder, *options]
            return subprocess.Popen(
                command, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_OWNER
            )
