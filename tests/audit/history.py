from django.conf import settings

from retention.audit.actions import ACTIONS, Action, Subject
from retention.audit.chain import hash_of
from retention.audit.models import GENESIS, Entry, Outcome
from retention.audit.recording import record
from retention.core.actors import SHELL, WORKER
from tests.support.tampering import unguarded

EDIT = Action("sample.edit", "%(actor)s edited %(subject)s")
START = Action("sample.start", "%(actor)s started %(subject)s")
POLICY = Subject("policy", 3, "the mail policy")


def note(actor=SHELL, action=EDIT, subject=POLICY, **fields):
    return record(actor, action, subject, **fields)


def write_history(count):
    return [
        note(before={"keep": f"{n}d"}, after={"keep": f"{n + 1}d"}, reason=f"step {n}") for n in range(count)
    ]


def tamper(*statements):
    """Plain SQL, as the database's owner."""
    with unguarded() as cursor:
        for statement in statements:
            cursor.execute(statement)


def rehash(first, last, *, head=True):
    """What a careful forger does after an edit."""
    link = Entry.objects.get(id=first).previous_hash
    for entry in Entry.objects.filter(id__range=(first, last)).order_by("id"):
        entry.previous_hash = link
        link = hash_of(entry)
        tamper(
            f"UPDATE audit_entry SET previous_hash = '{entry.previous_hash}', hash = '{link}' "
            f"WHERE id = {entry.id}"
        )
    if head:
        move_head(last)


def move_head(length):
    link = Entry.objects.get(id=length).hash if length else GENESIS
    tamper(f"UPDATE audit_chainhead SET length = {length}, hash = '{link}'")


def local_checkpoints():
    return sorted((settings.RETENTION_DATA_DIR / "checkpoints").glob("*"))


def write_purge(operator, approver):
    """The entries of request 5, a purge that skips its export."""
    request = Subject("request", 5, "#5 (purge)", "request:5")
    run = Subject("run", 8, "#8 (purge, dlq)", "request:5")
    asked = {"kind": "purge", "row_count": 12408, "left_out": {"held": 3}, "warnings": ["skip_export"]}
    terms = {"filter": {"queues": ["mail"], "failure_reasons": [7]}, "skip_export": True}
    reason = "INC-4711: these hold addresses that we must erase."
    note(operator, ACTIONS["request.open"], request, after=terms, details=asked, reason=reason)
    note(
        operator,
        ACTIONS["request.approve"],
        request,
        outcome=Outcome.REFUSED,
        reason="You made this request.",
    )
    note(approver, ACTIONS["request.approve"], request, details=asked, reason="Checked with the mail team.")
    note(approver, ACTIONS["request.grant"], request, details={**asked, "approvers": [approver.name]})
    note(approver, ACTIONS["run.queue"], run)
    note(WORKER, ACTIONS["run.finish"], run, details={"deleted": 12400, "skipped": {"changed": 8, "held": 0}})
