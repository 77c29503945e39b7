"""Release 0.1.0. Every import here is of that commit, its test support included, so no later move applies."""

# ruff: noqa: I001 (it would take modules that have since moved for libraries)

import json

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils.module_loading import autodiscover_modules
from django_q.models import OrmQ

from retention.accounts.links import new_link
from retention.accounts.mail import mail_link
from retention.accounts.models import Purpose
from retention.accounts.people import create_account
from retention.accounts.tokens import issue_token
from retention.core.actors import SHELL, Actor, Channel
from retention.exports.models import Export
from retention.exports.verification import queue_verification
from retention.policies.editing import create_policy
from retention.policies.holds import place_hold
from retention.policies.reach import preview
from retention.purges.asking import request_purge
from retention.purges.export_life import request_removal
from retention.runs import control
from retention.runs.starting import start_cleanup, start_restore
from retention.store.connection import open_store
from retention.worker.chores import CHORES
from retention.worker.clock import take_turn
from tests.support import work
from tests.support.interleaving import Crash, Steps, raising

call_command("migrate", verbosity=0)
operator, approver = (
    Actor(Channel.WEB, create_account(SHELL, name=role, roles=[role], password=None))
    for role in ("operator", "approver")
)


def only(queue):
    return {"queues": [queue]}


def purge(queue):
    return work.approved_purge(operator, approver, only(queue))


def advanced(run, total, rows):
    """Step by step, until this total of the run has reached so many rows."""
    while getattr(run, total) < rows:
        run = work.one_slice(run, seconds=0)
        assert run.is_active, (run.state, run.cause)
    return run


# Its past: a hold, three purges with their exports, and a turn of every chore.
hold = place_hold(operator, table="dlq", filter={"ids": ["held-1", "held-2"]}, reason="A dispute")
exported, undone, erased = (work.finish(purge(queue)) for queue in ("exported", "undone", "erased"))
autodiscover_modules("chores")
for name, chore in CHORES.items():
    take_turn(name, chore)

# A restore that missed its first and third files, and has gone back. Only its cursor says to pass the second.
files = [
    settings.RETENTION_DATA_DIR / "exports" / file.name
    for file in Export.objects.get(run_id=undone.pk).kept_files()[::2]
]
contents = {file: file.read_bytes() for file in files}
for file in files:
    file.write_bytes(b"damaged")
restore = work.finish(start_restore(operator, undone.pk, reason="Purged by mistake"))
for file, content in contents.items():
    file.write_bytes(content)
control.resume(operator, restore.pk)
advanced(restore, "restored", 20)

own = {
    "shorter": work.policy(operator, queue="shorter", keep="7d", schedule=None),
    "longer": work.policy(operator, queue="Longer", keep="90d", schedule=None),
    "disabled": work.policy(operator, queue="disabled", enabled=False, schedule=None),
    "forever": work.policy(operator, queue="forever", keep="forever", schedule=None),
}
with open_store() as store:
    due = {name: (own[name].pk, preview(store, own[name]).row_count) for name in ("shorter", "longer")}
cleanup = advanced(start_cleanup(operator, work.policy(operator, schedule=None).pk), "deleted", 10)

pending_purge = work.pending_purge(operator, only("pending"))
unfrozen_purge = request_purge(operator, filter=only("unfrozen"), reason="Fixed upstream")
terms = {"table": "dlq", "queue": "expiring", "keep": "45d", "schedule": None}
pending_policy = create_policy(operator, terms=terms, reason="Agreed retention")

# With the above, these leave a task of every kind in the queue.
work.approve(approver, request_removal(operator, erased.pk, reason="Holds addresses"))
queue_verification(operator, exported.pk)
mail_link(new_link(Purpose.RESET, user=operator.user, email="operator@example.com"))
assert len({task.args()[0] for task in OrmQ.objects.all()}) == 6

# Last, or another run would settle it: a worker dies after deleting a batch, and before journalling that.
Steps(pytest.MonkeyPatch()).after_write(raising(Crash()), batch=2)
crashed = work.crash(purge("crashed"))

made = {
    "hold": hold,
    "exported": exported,
    "erased": erased,
    "restore": restore,
    "cleanup": cleanup,
    "crashed": crashed,
    "pending_purge": pending_purge,
    "unfrozen_purge": unfrozen_purge,
    "pending_policy": pending_policy,
}
tokens = [issue_token(SHELL, user_id=actor.user.pk, label="Old") for actor in (operator, approver)]
ids = {name: thing.pk for name, thing in made.items()}
print(json.dumps({**ids, "due": due, "tokens": tokens, "tables": connection.introspection.table_names()}))
