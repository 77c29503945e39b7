"""Counts under holds on ids, which go to the job store in groups of a bounded size."""

import pytest

from retention.holds import coverage
from retention.holds.coverage import Coverage
from retention.holds.services import place_hold
from retention.policies.previews import due_rows, preview, unheld_by_age
from retention.policies.rules import Rules
from retention.store.connection import open_store
from retention.store.filters import Selection
from retention.store.tables import Table
from tests.support.work import policy


@pytest.mark.parametrize("group", [1, 7, 1000])
def test_each_held_row_counts_once_however_the_ids_are_grouped(any_queue, operator, monkeypatch, group):
    monkeypatch.setattr(coverage, "_IDS_IN_A_GROUP", group)
    mail, billing = any_queue.add("archive", 60), any_queue.add("archive", 10, queue="billing")
    for chosen in (
        {"ids": [*mail[:40], "no such job"]},
        {"ids": [key.upper() for key in mail[35:45]]},
        {"ids": [mail[50], *billing[:3]], "queues": ["billing"]},
    ):
        place_hold(operator, table="archive", filter=chosen, reason="Evidence")
    rule, everything = policy(operator), Selection(Table.ARCHIVE)

    with open_store() as store:
        shown = preview(store, rule)
        named = [
            row.key
            for part in Coverage.of(Table.ARCHIVE).named_parts(everything)
            for row in store.scan(part, limit=100)
        ]

        assert (shown.by_queue, shown.held) == ([("mail", 15), ("billing", 7)], 48)
        assert (due_rows(store, Rules.of(Table.ARCHIVE)), unheld_by_age(store, everything, [])) == (22, [22])
        assert sorted(named) == sorted([*mail[:45], *billing[:3]])
