"""Pointing the console at another job store."""

import io
import sqlite3
from contextlib import closing

from django.core.management import call_command

from tests.support.queue import Queue


def switch_to(queue, settings, *options):
    settings.RETENTION_STORE_URL = queue.url
    call_command("check_store", "--accept", *options, stdout=io.StringIO())
    return queue


def copy_of(sqlite_queue, folder):
    with closing(sqlite_queue.connect()) as old, closing(sqlite3.connect(folder / "moved.db")) as new:
        old.backup(new)
    return Queue(f"sqlite:///{folder / 'moved.db'}")


def another_store(folder, name="other"):
    return Queue(f"sqlite:///{folder / name}.db").create()
