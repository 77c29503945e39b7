"""The operator and the approver, in a process of the installation. A line of JSON in, a line of JSON out."""

import json
import sys
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

from django import db
from django.core.management import call_command
from django.utils import timezone

from approvals.models import Request
from retention.audit.checkpoint_files import length_of, stored_names
from retention.core.errors import ExpectedFailure
from retention.erasures.matching import Wanted
from retention.erasures.services import request_erasure
from retention.exports import strays
from retention.exports.verification import verify_export
from retention.holds.models import Hold
from retention.holds.services import place_hold
from retention.policies.models import Policy
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.pacing import change_pacing
from retention.runs.services import start_cleanup
from retention.worker.chores import CHORES
from retention.worker.queue import Task, enqueue
from tests.faults.probe.wrappers import chore_named
from tests.support.installation import wait_for
from tests.support.people import person
from tests.support.work import approve, pending_purge, policy

_DESTROYING_CHORES = (
    "remove_expired_exports",
    "clear_export_files",
    "clear_discarded_files",
    "clear_strays",
    "prune",
)


class Desk:
    def __init__(self):
        call_command("migrate", verbosity=0)
        self.operator, self.approver = person("operator", "operator"), person("approver", "approver")
        self.eraser = person("eraser", "operator", "payload_reader")

    def agree_rules(self, *, queue, keep, held_type):
        for table in ("archive", "dlq"):
            policy(self.operator, self.approver, table=table, queue=queue, keep=keep)
            held = {"all_queues": True, "types": [held_type]}
            place_hold(self.operator, table=table, filter=held, reason="Under review")

    def purge(self, *, queue, skip_export=False):
        return self._approve(
            pending_purge(self.operator, {"queues": [queue]}, skip_export=skip_export)
        ).run.pk

    def erase(self, *, value):
        request = request_erasure(self.eraser, match=[Wanted(value)], reference="DSR-17", reason="Asked for")
        return self._approve(request).pk

    def verify(self, *, run):
        return verify_export(self.operator, run)

    def _approve(self, request):
        # A worker may have got ahead of us in freezing its rows.
        wait_for(lambda: Request.objects.get(pk=request.pk).state == "pending", "the rows to be frozen")
        return approve(self.approver, request)

    def clean(self, *, table):
        return start_cleanup(self.operator, Policy.objects.get(table=table).pk).pk

    def restore(self, *, run):
        return start_restore(self.operator, run, reason="Needed after all").pk

    def control(self, *, run, action):
        return getattr(runs, action)(self.operator, run).state

    def pace(self, *, batch_size):
        change_pacing(self.operator, values={"batch_size": batch_size})

    def hold(self, *, queue):
        place_hold(self.operator, table="dlq", filter={"queues": [queue]}, reason="Under review")

    def hold_only(self, *, ids):
        """Of the archive. The hold that an earlier run had is over."""
        Hold.objects.in_force().filter(table="archive", id_count__gt=0).update(released_at=timezone.now())
        if ids:
            place_hold(self.operator, table="archive", filter={"ids": ids}, reason="Evidence")

    def last_hold_is_signed(self):
        return length_of(max(stored_names())) >= Hold.objects.latest("pk").entry_id

    def accept_console(self):
        call_command("accept_console", "--yes", stdout=sys.stderr)

    def clear_up(self, *, strays_too=False):
        """A turn of each chore that destroys, now. A stray is left alone for a day, unless `strays_too`."""
        with patch.object(strays, "GRACE", timedelta(0) if strays_too else strays.GRACE):
            for name in _DESTROYING_CHORES:
                with suppress(ExpectedFailure):  # it may rightly refuse
                    CHORES[chore_named(name)].function()

    def deliver_again(self, *, run, times):
        for _ in range(times):
            enqueue(Task.WORK_ON_RUN, run)


def main():
    desk = Desk()
    for line in sys.stdin:
        # The database may have been restarted since the last line.
        db.connections.close_all()
        name, arguments = json.loads(line)
        print(json.dumps(getattr(desk, name)(**arguments)), flush=True)
