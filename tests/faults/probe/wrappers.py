"""What runs inside the workers. The faults themselves all come from outside."""

import json
import os
import socket
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import wraps
from pathlib import Path

from retention.exports import storage
from retention.runs import chores, frozen, journal, settling, sifting, slices, sweeping, wrapping_up
from retention.runs.causes import Exhausted, Wait
from retention.runs.deleting import Deleter
from retention.runs.journal import Journal
from retention.runs.restoring import Restorer
from retention.store.postgres.writer import PostgresWriter
from retention.worker import apps
from retention.worker.chores import CHORES
from tests.faults.steps import ANOTHER_BATCH, Step

_taken_out = []


def _report(step):
    with socket.create_connection(("127.0.0.1", int(os.environ["RETENTION_TEST_DIRECTOR_PORT"]))) as director:
        director.sendall(json.dumps([os.getpid(), step]).encode() + b"\n")
        with director.makefile() as answer:
            go_on, _taken_out[:] = json.loads(answer.read())
    return go_on


def _around(owner, name):
    """Replace a function with the decorated one, which gets the original as its first argument."""

    def install(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, wraps(original)(lambda *args, **options: wrapper(original, *args, **options)))

    return install


def _surround(owner, name, *, before=None, after=None, when=lambda *_: True):
    @_around(owner, name)
    def _(original, *args, **options):
        if before and when(*args):
            _report(before)
        result = original(*args, **options)
        if after and when(*args):
            _report(after)
        return result


def _is_batch_file(name, *_):
    return ".jsonl" in str(name)


def report_steps():
    _surround(slices, "run_batches", before=Step.CLAIMED)
    _surround(settling, "raise_epoch", before=Step.LOCKED, after=Step.EPOCH_RAISED)
    _surround(settling, "_was_done", after=Step.SETTLING)
    _surround(frozen, "append", after=Step.FREEZING)
    _surround(sifting, "write_batch", before=Step.EXPORTING)
    _surround(Path, "replace", before=Step.FILE_UNNAMED, when=_is_batch_file)
    _surround(storage, "save", after=Step.FILE_UNREAD, when=_is_batch_file)
    _surround(Journal, "open_batch", after=Step.INTENT_UNCOMMITTED)
    _surround(journal, "close_batch", after=Step.OUTCOME_UNCOMMITTED)
    _surround(slices, "_finish", after=Step.END_UNCOMMITTED)
    _surround(wrapping_up, "write_manifest", after=Step.WRAPPING_UP)

    @_around(Journal, "checked")
    @contextmanager
    def _(checked, self):
        _report(Step.READ)
        with checked(self):
            yield

    @_around(Journal, "carry_out")
    def _(carry_out, self, batch, write):
        def reported_write():
            _report(Step.INTENT_JOURNALLED)
            write()
            _report(Step.WRITTEN)

        return carry_out(self, batch, reported_write)

    def rationed(step, *args, **options):
        if not _report(ANOTHER_BATCH):
            raise Wait(None, 0.1)
        try:
            return step(*args, **options)
        except Exhausted:
            _report(Step.EXHAUSTED)
            raise

    _around(Deleter, "step")(rationed)
    _around(Restorer, "step")(rationed)


def make_protections_removable():
    def unless_without(protection):
        return lambda original, *args: None if protection in _taken_out else original(*args)

    _around(Journal, "_check_epoch")(unless_without("epoch"))
    _around(PostgresWriter, "_acquire")(unless_without("lock"))
    is_ours = PostgresWriter._lock_is_ours.fget
    PostgresWriter._lock_is_ours = property(lambda self: "true" if "lock" in _taken_out else is_ours(self))


def shorten_waits():
    """In step with the tests' short lease."""
    apps._LEAST_SECONDS = 1
    sweeping._LOST_AFTER = timedelta(seconds=2)
    periods = {sweeping.wake_due_runs: 0.25, sweeping.settle_open_intents: 1, chores.wrap_up_ended_runs: 1}
    for function, seconds in periods.items():
        name = f"{function.__module__}.{function.__name__}"
        CHORES[name] = replace(CHORES[name], every=timedelta(seconds=seconds))
