"""Reading one job. Its payload, tags and error text leave the job store only through this module."""

from dataclasses import dataclass

from django.core.exceptions import ObjectDoesNotExist
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import Subject
from retention.audit.recording import change, record, refusals
from retention.core.actors import Actor
from retention.core.errors import invalid
from retention.policies.filter_input import MAX_ID_LENGTH
from retention.policies.models import Safeguards
from retention.purges.audit_actions import REVEAL_JOB
from retention.store.connection import open_store
from retention.store.rows import JobDetail
from retention.store.tables import Table

# Of each column. A browser lays this much out at once, and a payload may be a thousand times longer.
MOST_CHARACTERS = 65_536
_STATEMENT_SECONDS = 15


class NoSuchJob(ObjectDoesNotExist):
    pass


@dataclass(frozen=True)
class Job:
    table: Table
    detail: JobDetail
    hidden: bool  # if so, the sensitive columns carry their lengths and no text


def read_job(actor: Actor, table: str, key: str) -> Job:
    require(actor, Role.VIEWER)
    return _read(table, key, hidden=Safeguards.current().sensitive_payloads)


def reveal_job(actor: Actor, table: str, key: str) -> Job:
    """The audit entry is committed before the text is handed over."""
    with refusals(actor, REVEAL_JOB, _subject(table, key[:MAX_ID_LENGTH])):
        require(actor, Role.PAYLOAD_READER)
        job = _read(table, key, hidden=False)
        subject = _subject(table, job.detail.row.key)
        with change(actor, REVEAL_JOB, subject):
            require(actor, Role.PAYLOAD_READER)
            record(actor, REVEAL_JOB, subject, details={"table": table, "queue": job.detail.row.queue})
    return job


def _read(table: str, key: str, *, hidden: bool) -> Job:
    if table not in (Table.ARCHIVE, Table.DLQ):
        raise NoSuchJob
    if not key.strip() or len(key) > MAX_ID_LENGTH or not is_storable(key):
        raise invalid(
            "id", _("Write a job's id, of at most %(limit)d characters.") % {"limit": MAX_ID_LENGTH}
        )
    with open_store(time_limit=_STATEMENT_SECONDS) as store:
        detail = store.job(Table(table), key, max_characters=0 if hidden else MOST_CHARACTERS)
    if detail is None:
        raise NoSuchJob
    return Job(Table(table), detail, hidden)


def _subject(table: str, key: str) -> Subject:
    return Subject("job", f"{table}:{key}", key)
