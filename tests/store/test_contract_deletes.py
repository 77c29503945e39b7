"""Every dialect deletes exactly the intended rows, or none."""

from datetime import UTC, datetime, timedelta

import pytest

from retention.store.connection import open_store
from retention.store.errors import LockLost, Mismatch, RowsLocked, TableBusy
from retention.store.filters import Filter, Selection
from retention.store.rows import RangeSurvey, Survey, to_stamp
from retention.store.tables import Table

ARCHIVE, DLQ = Selection(Table.ARCHIVE), Selection(Table.DLQ)
SECOND = timedelta(seconds=1)


def days_ago(days):
    return to_stamp(datetime.now(UTC) - timedelta(days=days))


def lock(store, table):
    return store.lock(table, lease_seconds=60)


def clean(store, selection, limit):
    sizes, after = [], None
    with lock(store, selection.table) as writer:
        while span := store.next_range(selection, after=after, limit=limit):
            assert store.survey_range(selection, span) == RangeSurvey(ends_present=2, rows=span.size)
            writer.delete_range(selection, span)
            assert store.survey_range(selection, span) == RangeSurvey(ends_present=0, rows=0)
            sizes.append(span.size)
            after = span.last
    return sizes


@pytest.mark.parametrize("table", Table)
def test_ranges_take_the_expired_rows_and_no_other(any_queue, store, table):
    old = datetime.now(UTC) - timedelta(days=60)
    for name in ("mail", "billing", "a|b"):
        any_queue.add(table, 9, queue=name, at=old, step=SECOND)
    young = any_queue.add(table, 3, age=timedelta(days=1))
    hot = any_queue.add("hot", 2)

    assert clean(store, Selection(table, cutoff=days_ago(30)), 10) == [10, 10, 7]

    assert any_queue.ids(table) == set(young)
    assert any_queue.ids("hot") == set(hot)
    left = {Table.ARCHIVE: (3, 0), Table.DLQ: (0, 3)}.get(table)
    assert any_queue.counters() == ({"mail": left, "billing": (0, 0), "a|b": (0, 0)} if left else {})


def test_no_batch_is_over_its_size_when_5000_rows_share_a_time(any_queue, store):
    any_queue.add("archive", 5000)
    assert clean(store, ARCHIVE, 2101) == [2101, 2101, 798]
    assert any_queue.counters() == {"mail": (0, 0)}


@pytest.mark.parametrize("size", [2000, 2101, 4000])
def test_listed_batches_pass_the_limit_on_parameters(any_queue, store, size):
    any_queue.add("dlq", size + 1)
    with lock(store, Table.DLQ) as writer:
        writer.delete_rows(DLQ, store.scan(DLQ, limit=size, versions=True))
    assert any_queue.count("dlq") == 1


def test_a_batch_that_could_lock_the_whole_table_is_refused(any_queue, store):
    any_queue.add("dlq")
    rows = store.scan(DLQ, limit=1)
    with lock(store, Table.DLQ) as writer, pytest.raises(ValueError, match="1 to 4000"):
        writer.delete_rows(DLQ, rows * 17_000)
    assert any_queue.count("dlq") == 1


@pytest.mark.parametrize("event", ["enters", "leaves"])
def test_a_range_that_changed_since_its_read_loses_nothing(any_queue, store, event):
    start = datetime.now(UTC) - timedelta(days=60)
    ids = any_queue.add("archive", 5, at=start, step=SECOND)
    span = store.next_range(ARCHIVE, after=None, limit=5)
    if event == "enters":
        any_queue.add("archive", 20, at=start + SECOND)
    else:
        any_queue.remove("archive", ids[2])
    before = any_queue.ids("archive"), any_queue.counters()

    with lock(store, Table.ARCHIVE) as writer, pytest.raises(Mismatch):
        writer.delete_range(ARCHIVE, span)

    assert (any_queue.ids("archive"), any_queue.counters()) == before


def test_a_range_is_surveyed_by_its_ends_and_its_selected_rows(any_queue, store):
    start = datetime.now(UTC) - timedelta(days=60)
    first, *_ = any_queue.add("archive", 3, at=start, step=SECOND)
    mail = Selection(Table.ARCHIVE, Filter(queues=("mail",)))
    span, single = (store.next_range(mail, after=None, limit=size) for size in (3, 1))
    any_queue.add("archive", 2, queue="billing", at=start + SECOND)
    assert (store.survey_range(mail, span), store.survey_range(mail, single)) == ((2, 3), (2, 1))

    any_queue.remove("archive", first)
    any_queue.add("archive", id=first, age=timedelta(0))
    assert (store.survey_range(mail, span), store.survey_range(mail, single)) == ((1, 2), (0, 0))

    any_queue.add("archive", 9, at=start + SECOND)
    assert store.survey_range(mail, span) == (1, 4)


def test_a_range_steps_over_rows_that_are_kept(any_queue, store):
    start = datetime.now(UTC) - timedelta(days=60)
    mail = any_queue.add("archive", 6, at=start, step=SECOND)
    billing = any_queue.add("archive", 6, queue="Billing", at=start, step=SECOND)
    kept = (Filter(queues=("billing ",)), Filter(ids=(mail[2].upper(),)))

    assert clean(store, Selection(Table.ARCHIVE, excluding=kept), 4) == [4, 1]
    assert any_queue.ids("archive") == {*billing, mail[2]}


CHANGES = {
    "payload": lambda queue, key: queue.edit(key, payload='{"to": "SOMEONE@example.com"}'),
    "trailing space": lambda queue, key: queue.edit(key, payload='{"to": "someone@example.com"} '),
    "empty tags": lambda queue, key: queue.edit(key, tags=""),
    "editor": lambda queue, key: queue.edit(key, last_modified_by="operator"),
    "requeued": lambda queue, key: queue.requeue(key),
    "failed again": lambda queue, key: queue.fail_again(key),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_row_that_changed_since_its_read_stops_its_batch(any_queue, store, change):
    changed, *others = any_queue.add("dlq", 3)
    rows = store.scan(DLQ, limit=3, versions=True)
    CHANGES[change](any_queue, changed)
    before = any_queue.rows("dlq"), any_queue.rows("hot"), any_queue.counters()

    with lock(store, Table.DLQ) as writer:
        with pytest.raises(Mismatch):
            writer.delete_rows(DLQ, rows)
        assert (any_queue.rows("dlq"), any_queue.rows("hot"), any_queue.counters()) == before
        assert store.survey(Table.DLQ, rows) == Survey(unchanged=set(others), gone=set())

        writer.delete_rows(DLQ, [row for row in rows if row.key in others])

    assert any_queue.ids("dlq") | any_queue.ids("hot") == {changed}
    assert store.survey(Table.DLQ, rows) == Survey(unchanged=set(), gone=set(others))


def test_an_edit_at_the_end_of_a_long_payload_changes_the_version(any_queue, store):
    [key] = any_queue.add("dlq", payload="x" * 50_000 + "1")
    rows = store.scan(DLQ, limit=1, versions=True)
    any_queue.edit(key, payload="x" * 50_000 + "2")
    assert store.survey(Table.DLQ, rows) == Survey(unchanged=set(), gone=set())


def test_text_moved_between_columns_changes_the_version(any_queue, store):
    [key] = any_queue.add("dlq", payload="ab", tags="c")
    rows = store.scan(DLQ, limit=1, versions=True)
    any_queue.edit(key, payload="a", tags="bc")
    assert store.survey(Table.DLQ, rows) == Survey(unchanged=set(), gone=set())


@pytest.mark.parametrize(
    "selection",
    [
        Selection(Table.DLQ, cutoff=days_ago(90)),
        Selection(Table.DLQ, Filter(queues=("billing",))),
        Selection(Table.DLQ, excluding=(Filter(),)),
        Selection(
            Table.DLQ, excluding=(Filter(queues=("MAIL",), types=("sendmail ",), failure_reasons=(0,)),)
        ),
    ],
    ids=["too young", "another queue", "hold on all", "hold on some"],
)
def test_a_delete_repeats_the_whole_predicate(any_queue, store, selection):
    any_queue.add("dlq", 2)
    rows, span = store.scan(DLQ, limit=2, versions=True), store.next_range(DLQ, after=None, limit=2)
    with lock(store, Table.DLQ) as writer:
        with pytest.raises(Mismatch):
            writer.delete_rows(selection, rows)
        with pytest.raises(Mismatch):
            writer.delete_range(selection, span)
    assert any_queue.count("dlq") == 2


@pytest.mark.parametrize("table", Table)
def test_rows_read_without_versions_can_be_listed(any_queue, store, table):
    *first, last = any_queue.add(table, 3, step=SECOND)
    rows = store.scan(Selection(table), limit=2)
    assert store.survey(table, rows) == Survey(unchanged=set(first), gone=set())
    with lock(store, table) as writer:
        writer.delete_rows(Selection(table), rows)
    assert any_queue.ids(table) == {last}
    assert store.survey(table, rows) == Survey(unchanged=set(), gone=set(first))


def test_counters_fold_names_stop_at_zero_and_note_the_time(any_queue, store):
    for name in ("mail", "MAIL", "mail ", "billing", "billing", "uncounted"):
        any_queue.add("dlq", queue=name)
    any_queue.add("dlq", age=timedelta(0))
    any_queue.add("archive", 2)
    counters = any_queue.name("StatsSummary")
    any_queue.execute(f"""UPDATE {counters} SET "FailedTotal" = 1 WHERE "Queue" = 'billing'""")
    any_queue.execute(f"""DELETE FROM {counters} WHERE "Queue" = 'uncounted'""")

    assert clean(store, Selection(Table.DLQ, cutoff=days_ago(30)), 10) == [6]

    assert any_queue.counters() == {"mail": (2, 1), "billing": (0, 0)}
    assert any_queue.execute(f'SELECT COUNT(*) FROM {counters} WHERE "LastActivityUtc" IS NULL') == [(0,)]


def test_a_locked_row_is_waited_for_briefly_and_can_be_left_out(any_queue, store):
    locked, *free = any_queue.add("archive", 3, step=SECOND)
    span = store.next_range(ARCHIVE, after=None, limit=3)
    with lock(store, Table.ARCHIVE) as writer:
        with any_queue.locking("archive", locked):
            with pytest.raises(RowsLocked):
                writer.delete_range(ARCHIVE, span)
            rows = store.scan(ARCHIVE, limit=3, versions=True)
            assert len(rows) == 3
            if any_queue.dialect == "sqlite":
                assert writer.locked_keys(rows) == {locked, *free}
            else:
                # Babelfish ignores READPAST.
                assert any_queue.is_babelfish or writer.locked_keys(rows) == {locked}
                writer.delete_rows(ARCHIVE, rows[1:])
        assert writer.locked_keys(rows) == set()
    left = 3 if any_queue.dialect == "sqlite" else 1
    assert (any_queue.count("archive"), any_queue.counters()) == (left, {"mail": (left, 0)})


def test_one_session_at_a_time_holds_a_table(any_queue, store):
    with open_store() as other:
        with lock(store, Table.DLQ):
            for session in (other, store):
                with pytest.raises(TableBusy, match="JobsDLQ"), lock(session, Table.DLQ):
                    pass
            with lock(other, Table.ARCHIVE):
                pass
        with lock(other, Table.DLQ):
            pass


def test_a_writer_is_useless_once_its_lock_is_released(any_queue, store):
    any_queue.add("dlq")
    with lock(store, Table.DLQ) as writer:
        rows = store.scan(DLQ, limit=1)
    with pytest.raises(LockLost):
        writer.delete_rows(DLQ, rows)
    assert any_queue.count("dlq") == 1


def test_a_write_asks_the_engine_whether_the_lock_is_still_ours(any_queue, store):
    gone, _ = any_queue.add("dlq", 2)
    whole = store.read_whole(Table.DLQ, [gone])
    any_queue.remove("dlq", gone)
    rows, span = store.scan(DLQ, limit=1), store.next_range(DLQ, after=None, limit=1)
    with lock(store, Table.DLQ) as writer:
        if any_queue.dialect == "sqlite":
            writer._lock_path.unlink()
        else:
            writer._release()
        with pytest.raises(LockLost):
            writer.delete_rows(DLQ, rows)
        with pytest.raises(LockLost):
            writer.delete_range(DLQ, span)
        with pytest.raises(LockLost):
            writer.restore(whole)
    assert (any_queue.count("dlq"), any_queue.counters()) == (1, {"mail": (0, 1)})


def test_the_lock_on_one_table_deletes_from_no_other(any_queue, store):
    any_queue.add("dlq")
    with lock(store, Table.ARCHIVE) as writer, pytest.raises(ValueError, match="lock on archive"):
        writer.delete_rows(DLQ, store.scan(DLQ, limit=1))
