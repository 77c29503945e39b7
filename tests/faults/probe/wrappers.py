"""What runs inside the workers. The faults themselves all come from outside."""

import json
import os
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import wraps
from pathlib import Path

from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from retention.exports import names, replacements, replacing, storage, writing
from retention.exports.writing import discard_file
from retention.runs import chores, frozen
from retention.runs import tasks as runs_tasks
from retention.runs.engine import journal, listed, recover
from retention.runs.engine.ahead import Ahead
from retention.runs.engine.erase import ErasurePreparer
from retention.runs.engine.journal import Journal
from retention.runs.engine.prepare import Preparer
from retention.runs.engine.restore import RestorePreparer
from retention.runs.errors import Exhausted, Wait
from retention.store.dialects.postgres import PostgresWriter
from retention.worker import apps
from retention.worker.chores import CHORES
from tests.faults.clock import HostClock
from tests.faults.steps import ANOTHER_BATCH, Replacing, Step
from tests.faults.witness import INTENT_SETTING

_CHORE_SECONDS = {
    "wake_due_runs": 0.25,
    "settle_open_intents": 1,
    "wrap_up_ended_runs": 1,
    "watch_clocks": 2,
    "clear_discarded_files": 2,
    "clear_export_files": 10,
    "clear_strays": 10,
    "remove_expired_exports": 10,
}
_taken_out = []
_session = threading.local()  # its `link` is the one that last took a table's lock
_erasing = threading.Event()  # set while this process works on a file for an erasure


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
    _surround(runs_tasks, "_take_turn", before=Step.CLAIMED)
    _surround(recover, "raise_epoch", before=Step.LOCKED, after=Step.EPOCH_RAISED)
    _surround(recover, "_judge", after=Step.SETTLING)
    _surround(frozen, "append", after=Step.FREEZING)
    _surround(listed, "write_batch", before=Step.EXPORTING)
    _surround(Path, "replace", before=Step.FILE_UNNAMED, when=_is_batch_file)
    _surround(storage, "save", after=Step.FILE_UNREAD, when=_is_batch_file)
    _surround(Journal, "open_batch", after=Step.INTENT_UNCOMMITTED)
    _surround(journal, "close_batch", after=Step.OUTCOME_UNCOMMITTED)
    _surround(runs_tasks, "_finish", after=Step.END_UNCOMMITTED)
    _surround(runs_tasks, "write_manifest", after=Step.WRAPPING_UP)

    @_around(Journal, "checked")
    @contextmanager
    def _(checked, self):
        _report(Step.READ)
        with checked(self):
            yield

    @_around(PostgresWriter, "acquire")
    def _(acquire, self, *args):
        _session.link = self.session
        return acquire(self, *args)

    @_around(Journal, "carry_out")
    def _(carry_out, self, batch, write):
        def reported_write():
            _session.link.run(f"SET {INTENT_SETTING} = '{batch.opened_at.isoformat()}'")
            _report(Step.INTENT_JOURNALLED)
            seconds = write()
            _report(Step.WRITTEN)
            return seconds

        return carry_out(self, batch, reported_write)

    def rationed(step, *args, **options):
        if not _report(ANOTHER_BATCH):
            raise Wait(None, 0.1)
        try:
            return step(*args, **options)
        except Exhausted:
            _report(Step.EXHAUSTED)
            raise

    def looking_ahead(prepare_after, *args):
        _report(Step.LOOKING_AHEAD)
        if prepared := prepare_after(*args):
            _report(Step.PREPARED_AHEAD)
        return prepared

    _around(Preparer, "prepare_after")(looking_ahead)
    _around(RestorePreparer, "prepare_after")(looking_ahead)
    _around(Ahead, "take")(lambda take, self, limit: rationed(take, self, limit) if self.is_ready else None)
    _around(Preparer, "prepare")(rationed)
    _around(RestorePreparer, "prepare")(rationed)
    _around(ErasurePreparer, "prepare")(rationed)


def report_steps_of_replacing():
    def erasing(is_that_file):
        return lambda name, *_: _erasing.is_set() and is_that_file(name)

    @_around(ErasurePreparer, "_erase_from")
    def _(erase_from, self, name):
        _erasing.set()
        try:
            erase_from(self, name)
        finally:
            _erasing.clear()
        _report(Step.WRITTEN)

    of_rows = erasing(_is_batch_file)
    _surround(replacing, "write_replacement", before=Replacing.INTENDED, after=Replacing.RECORDED)
    _surround(Path, "replace", before=Replacing.FILE_UNNAMED, when=of_rows)
    _surround(storage, "save", after=Replacing.FILE_UNREAD, when=of_rows)
    _surround(writing, "save_and_read_back", after=Replacing.READ_BACK, when=of_rows)
    _surround(replacements, "switch", after=Replacing.SWITCH_UNCOMMITTED)
    _surround(replacing, "remove_replaced", before=Replacing.SWITCHED, when=of_rows)
    _surround(storage, "save", after=Replacing.MANIFEST_SAVED, when=erasing(names.is_manifest))
    _surround(storage, "delete", before=Replacing.REMOVING, after=Replacing.REMOVED, when=of_rows)


def make_protections_removable():
    def unless_without(protection):
        return lambda original, *args: None if protection in _taken_out else original(*args)

    _around(Journal, "_check_epoch")(unless_without("epoch"))
    _around(PostgresWriter, "_acquire")(unless_without("lock"))
    is_ours = PostgresWriter._lock_is_ours.fget
    PostgresWriter._lock_is_ours = property(lambda self: "true" if "lock" in _taken_out else is_ours(self))

    _around(PostgresWriter, "_have")(lambda have, *args: "true" if "digest" in _taken_out else have(*args))

    @_around(recover, "_record")
    def _(record, batch, verdict):
        record(batch, verdict)
        if "doubtful file" in _taken_out and verdict.in_doubt:
            discard_file(batch.file)

    @_around(replacing, "write_replacement")
    def _(write_replacement, draft):
        if "order" in _taken_out:
            storage.delete(draft.replacement.old_name)
        write_replacement(draft)


def follow_the_tests_clock():
    """The product asks Django for the time. Models hold on to `timezone.now`, so this goes beneath it."""
    host = HostClock(Path(os.environ["RETENTION_TEST_CLOCK"]))

    class Jumpy(datetime):
        @staticmethod
        def now(tz=None):
            return datetime.now(tz) + host.error

    timezone.datetime = Jumpy


def chore_named(name):
    (found,) = (key for key in CHORES if key.endswith(f".{name}"))
    return found


def shorten_waits():
    """In step with the tests' short lease."""
    apps._LEAST_SECONDS = 1
    runs_tasks._STOPPED_SECONDS = 0.5
    chores._LOST_AFTER = timedelta(seconds=2)
    autodiscover_modules("chores")
    for name, seconds in _CHORE_SECONDS.items():
        CHORES[chore_named(name)] = replace(CHORES[chore_named(name)], every=timedelta(seconds=seconds))
