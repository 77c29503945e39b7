from retention.audit.actions import Action, Subject
from retention.audit.recording import record
from retention.core.actors import SHELL

EDIT = Action("sample.edit", "%(actor)s edited %(subject)s")
START = Action("sample.start", "%(actor)s started %(subject)s")
POLICY = Subject("policy", 3, "the mail policy")


def note(actor=SHELL, action=EDIT, subject=POLICY, **fields):
    return record(actor, action, subject, **fields)


def write_history(count):
    return [
        note(before={"keep": f"{n}d"}, after={"keep": f"{n + 1}d"}, reason=f"step {n}") for n in range(count)
    ]
