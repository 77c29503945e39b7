"""The digest by which an approval binds the frozen rows of a purge or an erasure."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice

from django.db.models import Exists, OuterRef

from approvals.models import Request
from retention.core.bulk import chunks
from retention.runs import erased
from retention.runs.models import ErasureRow, FrozenRow, RowSet, Run
from retention.runs.terms import ApprovedRows
from retention.store.interface import JobStore
from retention.store.judging import PAGE, Judge
from retention.store.rows import Row
from retention.store.tables import Table
from retention.worker import pulse

# Part of the digest's definition, so it never changes.
_PAGE = 4000


def digest_of_rows(rowset: RowSet) -> str:
    """A chain over the rows in the order frozen, which holds whatever a run has since marked or moved."""
    return _chain(rowset.rows.order_by("pk").values_list("key", "at", "digest").iterator(_PAGE))


def digest_of_erasure(request: Request) -> str:
    return _chain(request.erasure_rows.order_by("pk").values_list("key", "at", "version").iterator(_PAGE))


def rows_are_of_the_erasure(run: Run, request: Request, *, thorough: bool) -> bool:
    """Unless `thorough`, the erasure's own rows are only counted."""
    approved = request.erasure_rows.all()
    own = approved.filter(table=run.table, **{name: OuterRef(name) for name in ("folded_key", "key", "at")})
    return (
        approved.count() == request.findings["row_count"]
        and not FrozenRow.objects.filter(~Exists(own), rowset_id=run.rowset_id or 0).exists()
        and (not thorough or digest_of_erasure(request) == request.findings["rows_digest"])
    )


def keys_as_approved(store: JobStore, run: Run, rows: Sequence[Row]) -> set[str]:
    """By their text, since an erasure's approval binds that, and not the job store's digest of it."""
    table, approved = Table(run.table), ErasureRow.objects.filter(request=run.erasure_id or 0)
    versions = erased.versions_among(approved, (row.key for row in rows))

    def is_approved(row: Row, *texts: str | None) -> bool:
        return erased.version_of(table, row, texts) in versions

    judge = Judge(store, table.text_columns, is_approved, committed=True)
    return {row.key for page in chunks(rows, PAGE) for row, yes in judge.rows(table, page).items() if yes}


def _chain(rows: Iterator[tuple[str, str, str]]) -> str:
    digest = ""
    while True:
        page = [f"{key}\0{at}\0{version}\0" for key, at, version in islice(rows, _PAGE)]
        digest = hashlib.sha256((digest + "".join(page)).encode()).hexdigest()
        pulse.beat()
        if len(page) < _PAGE:
            return digest


def rows_are_those_approved(request: Request, *, thorough: bool) -> bool:
    """Unless `thorough`, only by their number."""
    approved = ApprovedRows.read(request.findings)
    if request.rowset.rows.count() != approved.row_count:
        return False
    return (
        not (thorough and _can_be_recomputed(approved))
        or digest_of_rows(request.rowset) == approved.rows_digest
    )


def _can_be_recomputed(approved: ApprovedRows) -> bool:
    """Version 1 ended each page where its scan did, and kept no record of where held rows fell."""
    held = approved.left_out["held"]
    return approved.rows_digest_version > 1 or not held or approved.row_count + held < _PAGE
