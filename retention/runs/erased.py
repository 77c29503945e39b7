"""The rows of erasures, known by a version that is the same in the job store and in an export's file."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from approvals import decisions
from approvals.models import Request, State
from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.core.actors import Actor
from retention.core.bulk import among
from retention.core.errors import refusal_of
from retention.runs.models import ErasureRow, Fate
from retention.store.chokaq import ID, QUEUE, TYPE
from retention.store.filters import fold
from retention.store.rows import Row
from retention.store.tables import Table

APPROVAL_LIFE = timedelta(days=30)


def version_of(table: Table, row: Row, texts: Iterable[str | None]) -> str:
    """`texts` are those of the table's `text_columns`. Stored for ever, so this never changes."""
    parts = [table.value, row.key, row.at, row.queue, row.type, *texts]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def row_of(table: Table, values: Mapping[str, Any]) -> Row:
    """Of a line in an export's file."""
    spec = table.spec
    return Row(values[ID], values[spec.age], values[QUEUE], values[TYPE], values.get(spec.reason or ""))


def approved_rows() -> QuerySet[ErasureRow]:
    """Those that must not come back."""
    return ErasureRow.objects.filter(request__state=State.APPROVED).exclude(fate=Fate.WITHDRAWN)


def may_know_matches(actor: Actor, erasure: Request) -> bool:
    """A payload reader may, and so may whoever can approve it or did."""
    if actor.is_host or Role.PAYLOAD_READER in (roles := roles_of(actor.user)):
        return True
    return Role.APPROVER in roles and (
        any(vote.decider == actor.user for vote in decisions.approvals(erasure))
        or not refusal_of(decisions.check_may_decide, actor, erasure)
    )


def versions_among(rows: QuerySet[ErasureRow], keys: Iterable[str]) -> set[str]:
    parts = among(set(map(fold, keys)))
    return {v for part in parts for v in rows.filter(folded_key__in=part).values_list("version", flat=True)}


def places_among(rows: QuerySet[ErasureRow], table: Table, lines: Sequence[Mapping[str, Any]]) -> set[int]:
    """Which of these lines of a file, numbered from 0, are one of those rows."""
    if not (versions := versions_among(rows, (values[ID] for values in lines))):
        return set()
    columns = table.text_columns
    return {
        at
        for at, values in enumerate(lines)
        if version_of(table, row_of(table, values), map(values.get, columns)) in versions
    }
