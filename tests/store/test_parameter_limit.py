"""The most policies and holds that a table may have fit in SQL Server's statements."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from retention.holds.models import rolled
from retention.holds.services import MAX_FILTER_HOLDS
from retention.policies.models import MOST_POLICIES
from retention.policies.rules import Rules
from retention.policies.terms import Terms, as_if_approved
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store
from retention.store.filters import Filter
from retention.store.rows import Position, Range, Row, to_stamp
from retention.store.tables import Table
from tests.store.test_tsql_syntax import Recorder, store_on

NOW = datetime(2030, 1, 1, tzinfo=UTC)
# Of its 2,100, the driver's own call takes up to three.
MOST_PARAMETERS = 2097
IDS = tuple(f"id-{number}" for number in range(1000))
# Each policy's cutoff, the one of its last scheduled time, and the age chart.
EDGES = sorted(to_stamp(NOW - timedelta(hours=hours)) for hours in range(2 * MOST_POLICIES + 30))

SHAPES = {
    "triples": lambda n: {"queue": f"Q{n}", "type": f"T{n}", "failure_reason": 0},
    "rivals with exceptions": lambda n: [
        {"queue": f"Q{n // 3}"},
        {"type": f"T{n // 3}"},
        {"queue": f"Q{n // 3}", "type": f"T{n // 3}"},
    ][n % 3],
}


class Counting(Recorder):
    most = 0

    def _run(self, sql, parameters):
        self.most = max(self.most, len(parameters.values))
        if sql.startswith('SELECT CAST(t."Id" AS nvarchar(255)) FROM') and "WHERE" not in sql:
            return [(id,) for id in IDS]  # how the table spells them
        return super()._run(sql, parameters)


def worst_selection(shape):
    others = [SHAPES[shape](n) | {"keep": f"{100 + n}d"} for n in range(MOST_POLICIES - 1)]
    every = [{"failure_reason": 0, "keep": "30d"}, *others]
    rules = Rules(
        "dlq", [as_if_approved(Terms(table="dlq", **each), Safeguards()) for each in every], Safeguards()
    )
    holds = []
    for n in range(MAX_FILTER_HOLDS):
        names, after = (f"Held{n}", f"Kept{n}"), NOW - timedelta(days=9000 + n)
        holds.append(rolled(Filter(names, names, (), (0, 1), after, NOW), f"{8000 + n}d", NOW))
    due = rules.due(next(iter(rules)), NOW)
    return replace(due, excluding=due.excluding + tuple(holds))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ignores_case", [True, False])
def test_no_statement_has_too_many(shape, ignores_case):
    selection, row = worst_selection(shape), Row("a", to_stamp(NOW), "mail")
    span = Range(Position("2024", "a"), row.position, 1)
    with closing(Counting(ignores_case)) as session:
        store = store_on(session)
        store.cells(selection, EDGES)
        store.histogram(selection, EDGES[:100])
        store.count(selection)
        store.summarize(selection, ["queue"])
        store.next_range(selection, after=row.position, limit=1)
        store.survey_range(selection, span)
        store.selected_keys(selection, IDS)
        # As the rows of a hold on ids are looked up.
        store.scan(
            replace(selection, filter=Filter(ids=IDS, after=NOW, before=NOW)), after=row.position, limit=1
        )
        with store.lock(Table.DLQ, lease_seconds=60) as writer:
            writer.delete_range(selection, span)
            writer.delete_rows(selection, [row])
    assert 1000 < session.most <= MOST_PARAMETERS


@pytest.mark.large
def test_each_dialect_takes_such_statements(any_queue):
    at = datetime(2025, 1, 1, tzinfo=UTC)
    kinds = [("q5", "other"), ("other", "t7"), ("held3", "kept3")]
    staying = {any_queue.add("dlq", queue=name, type=kind, at=at)[0] for name, kind in kinds}
    any_queue.add("dlq", 2, queue="q5", type="t9", reason=1, at=at)
    any_queue.add("dlq", 3, at=at)
    selection = worst_selection("rivals with exceptions")
    with open_store() as store, store.lock(Table.DLQ, lease_seconds=60) as writer:
        assert store.cells(selection, EDGES) == [("mail", "SendMail", 0, 0, 3)]
        writer.delete_range(selection, store.next_range(selection, after=None, limit=10))
    assert staying < any_queue.ids("dlq") and any_queue.count("dlq") == 5
