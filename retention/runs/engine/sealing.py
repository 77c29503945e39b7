"""The digest by which an approval binds the frozen rows of a purge or an erasure."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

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


class Chain:
    """A digest over keys, times and versions in the order frozen, whatever a run has since marked or moved.

    It can be put aside after any whole page, as `digest` and the number of rows `digested`.
    """

    def __init__(self, digest: str = "", digested: int = 0) -> None:
        self.digest, self.digested = digest, digested
        self._rest: list[tuple[str, str, str]] = []

    def add(self, rows: Iterable[tuple[str, str, str]]) -> "Chain":
        for more in chunks(rows, _PAGE):
            self._rest += more
            if len(self._rest) >= _PAGE:
                self.digest, self._rest = self._followed_by(self._rest[:_PAGE]), self._rest[_PAGE:]
                self.digested += _PAGE
            pulse.beat()
        return self

    def add_stored(self, rows: QuerySet[Any], version: str = "digest") -> "Chain":
        return self.add(rows.order_by("pk").values_list("key", "at", version).iterator(_PAGE))

    def ended(self) -> str:
        return self._followed_by(self._rest)

    def _followed_by(self, page: list[tuple[str, str, str]]) -> str:
        text = "\0".join([*chain.from_iterable(page), ""])
        return hashlib.sha256((self.digest + text).encode()).hexdigest()


def digest_of_rows(rowset: RowSet) -> str:
    return Chain().add_stored(rowset.rows.all()).ended()


def digest_of_erasure(request: Request) -> str:
    return Chain().add_stored(request.erasure_rows.all(), "version").ended()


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
