"""The digest by which an approval binds a purge's frozen rows."""

import hashlib
from itertools import islice

from approvals.models import Request
from retention.runs.models import RowSet
from retention.runs.terms import ApprovedRows
from retention.worker import pulse

# Part of the digest's definition, so it never changes.
_PAGE = 4000


def digest_of_rows(rowset: RowSet) -> str:
    """A chain over the rows in the order frozen, which holds whatever a run has since marked or moved."""
    rows = rowset.rows.order_by("pk").values_list("key", "at", "digest").iterator(_PAGE)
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
