"""Every dialect reads whole rows at the version of their values."""

import pytest

from retention.store.filters import Filter, Selection
from retention.store.tables import Table


def read(store, table):
    return store.scan(Selection(table), limit=10, versions=True)


@pytest.mark.parametrize("table", Table)
def test_whole_rows_are_the_same_when_their_times_are_given(any_queue, store, table):
    any_queue.add(table, 4)
    rows = read(store, table)[:3]
    keys = [row.key for row in rows]

    found = store.read_whole(table, keys, times=[row.at for row in rows])

    assert len(found) == 3
    assert sorted(found) == sorted(store.read_whole(table, keys))


def test_a_whole_row_read_by_its_time_has_the_version_of_its_values(any_queue, store):
    [key] = any_queue.add("dlq", 1, payload='{"n": 1}')
    [frozen] = read(store, Table.DLQ)
    any_queue.edit(key, payload="{}")

    [whole] = store.read_whole(Table.DLQ, [key], times=[frozen.at])

    assert whole.values["Payload"] == "{}"
    assert whole.row.digest != frozen.digest


def test_a_survey_names_each_rows_fate(any_queue, store):
    same, edited, requeued, finished, reused, removed = any_queue.add("dlq", 6)
    rows = read(store, Table.DLQ)
    any_queue.edit(edited)
    for key in (requeued, finished):
        any_queue.requeue(key)
    any_queue.finish(finished)
    for key in (reused, removed):
        any_queue.remove("dlq", key)
    any_queue.add("hot", id=reused)

    assert store.survey(Table.DLQ, rows) == ({same}, {removed})
    assert store.survey(Table.DLQ, []) == (set(), set())


@pytest.mark.parametrize("ask", ["survey", "locate"])
def test_without_row_versions_a_job_that_one_look_misses_is_found(any_queue, store, monkeypatch, ask):
    [key] = any_queue.add("dlq")
    rows, run = read(store, Table.DLQ), store.session.run
    any_queue.remove("dlq", key)

    def land_after_the_first_look(*arguments):
        monkeypatch.setattr(store.session, "run", run)
        found = run(*arguments)
        any_queue.add("hot", id=key)
        return found

    monkeypatch.setattr(store.session, "reads_versions", False)
    monkeypatch.setattr(store.session, "run", land_after_the_first_look)
    if ask == "survey":
        assert store.survey(Table.DLQ, rows).gone == set()
    else:
        assert store.locate([key]) == {key: "hot"}


def test_listed_keys_are_tried_against_a_selection(any_queue, store):
    listed, _unlisted = any_queue.add("dlq", 2)
    [held] = any_queue.add("dlq", queue="Billing")
    selection = Selection(Table.DLQ, excluding=(Filter(queues=("billing",)),))
    assert store.selected_keys(selection, [listed, held, "absent"]) == {listed}


def test_queues_are_found_where_names_do_not_fold_by_themselves(any_queue, store, monkeypatch):
    for name in ("billing", "mail", "zoo"):
        any_queue.add("dlq", 2, queue=name)
    monkeypatch.setattr(store.session, "folds_names", False)
    table = store.session.table("JobsDLQ")
    assert sorted(store.session.distinct(table, "Queue", 4)) == ["billing", "mail", "zoo"]
    assert store.session.distinct(table, "Queue", 3) is None
    assert store.count(Selection(Table.DLQ, Filter(queues=("MAIL",)))) == 2
