"""With many rows, a lookup that walked all of one erasure's rows for each of them would never end."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.erasures import erase, payload


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Other planners go by statistics.")
def test_rows_are_looked_up_by_their_key_or_version(queue, eraser, approver):
    queue.add("dlq", 100, payload=payload())
    with CaptureQueriesContext(connection) as captured:
        erase(eraser, approver)

    for index, table, sought in (
        ("erasure_row_key", "runs_erasurerow", ('"folded_key" IN', '"folded_key" = (')),
        ("erasure_match_version", "erasures_match", ('"version" IN', '"version" = (')),
    ):
        lookups = [
            q["sql"] for q in captured if table in q["sql"] and any(part in q["sql"] for part in sought)
        ]
        assert len(lookups) >= 2
        for sql in lookups:
            with connection.cursor() as cursor:
                assert index in str(cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()), sql[:300]
