"""Every dialect finds, orders and describes rows alike."""

from datetime import UTC, datetime, timedelta

import pytest

from retention.store.filters import Filter, Selection
from retention.store.rows import Excerpt, Group, Place, Range, to_stamp
from retention.store.tables import Table

DLQ = Selection(Table.DLQ)
START = datetime(2025, 3, 1, tzinfo=UTC)
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)


def keys(store, selection):
    found = {row.key for row in store.scan(selection, limit=10_000)}
    assert store.count(selection) == len(found)
    return found


@pytest.mark.parametrize("table", Table)
def test_pages_meet_every_row_once_in_either_direction(any_queue, store, table):
    added = [
        key
        for name in ("mail", "billing", "a|b")
        for reason in (0, 7)
        for key in any_queue.add(table, 3, queue=name, at=START, step=SECOND, reason=reason)
    ]
    selection = Selection(table)

    def pages(**options):
        rows, after = [], None
        while page := store.scan(selection, after=after, limit=4, **options):
            rows, after = rows + page, page[-1].position
        return rows

    rows = pages()
    assert sorted(row.key for row in rows) == sorted(added)
    assert [row.at for row in rows] == sorted(row.at for row in rows)
    assert pages(newest_first=True) == rows[::-1]
    span = store.next_range(selection, after=rows[2].position, limit=9)
    assert span == Range(rows[3].position, rows[11].position, 9)
    assert store.next_range(selection, after=rows[-1].position, limit=9) is None


def test_a_filter_means_the_same_in_sql_and_in_python(any_queue, store):
    for day, (name, kind, reason) in enumerate(
        [("mail", "Send", 0), ("MAIL ", "send", 7), ("mail2", "Send", 99), ("Café", "It's 100%_[x]", 7)]
    ):
        any_queue.add("dlq", queue=name, type=kind, reason=reason, at=START + day * DAY, id=f"Job-{day}")
    rows = store.scan(DLQ, limit=10)
    cases = {
        Filter(queues=("Mail",)): {0, 1},
        Filter(queues=("CAFÉ", "mail2  ")): {2, 3},
        Filter(queues=("cafe", " mail", "mai_", "%")): set(),
        Filter(queues=("mail" + "x" * 2000, "a\0b", "\ud800")): set(),
        Filter(types=("it's 100%_[x]",)): {3},
        Filter(ids=("job-1", "JOB-2 ")): {1, 2},
        Filter(failure_reasons=(7, 99)): {1, 2, 3},
        Filter(after=START + DAY, before=START + 3 * DAY): {1, 2},
        Filter(queues=("mail",), types=("SEND",), failure_reasons=(7,)): {1},
    }
    for given, days in cases.items():
        expected = {f"Job-{day}" for day in days}
        assert {row.key for row in rows if given.matches(row)} == expected, given
        assert keys(store, Selection(Table.DLQ, given)) == expected, given
        assert keys(store, Selection(Table.DLQ, excluding=(given,))) == any_queue.ids("dlq") - expected, given


def test_no_driver_takes_a_name_for_something_else(any_queue, store):
    names = ["2025-01-31", "12:30:00", "POINT 1", "1e3", "%(a)s ? {fn x}", "0x41"]
    added = {name: any_queue.add("dlq", queue=name) for name in names}
    for name, ids in added.items():
        assert keys(store, Selection(Table.DLQ, Filter(queues=(name,)))) == set(ids)


@pytest.mark.parametrize("table", Table)
def test_a_row_at_the_cutoff_is_not_expired(any_queue, store, table):
    first, second = any_queue.add(table, 2, at=START, step=SECOND)
    assert keys(store, Selection(table, cutoff=to_stamp(START + SECOND))) == {first}
    # A metric bucket's column has whole seconds, and must not round the cutoff.
    assert keys(store, Selection(table, cutoff=to_stamp(START + SECOND * 1.000001))) == {first, second}


def test_more_names_than_a_statement_has_parameters(any_queue, store):
    held, free = any_queue.add("dlq", 2)
    many = Filter(ids=(*(f"absent-{number}" for number in range(3000)), held.upper()))
    assert keys(store, Selection(Table.DLQ, many)) == {held}
    rest = Selection(Table.DLQ, excluding=(many,))
    with store.lock(Table.DLQ, lease_seconds=60) as writer:
        writer.delete_rows(rest, store.scan(rest, limit=10))
    assert any_queue.ids("dlq") == {held} != {free}


def test_groups_fold_names_and_come_largest_first(any_queue, store):
    assert store.summarize(DLQ, []) == []
    any_queue.add("dlq", 2, queue="mail", at=START, reason=7)
    any_queue.add("dlq", 2, queue="MAIL ", at=START + DAY, reason=99)
    any_queue.add("dlq", 3, queue="billing", at=START, reason=7)
    first, last = to_stamp(START), to_stamp(START + DAY)

    assert store.summarize(DLQ, []) == [Group(None, None, None, 7, first, last)]
    by_queue = store.summarize(DLQ, ["queue"])
    assert [(g.queue.strip().lower(), *g[3:]) for g in by_queue] == [
        ("mail", 4, first, last),
        ("billing", 3, first, first),
    ]
    assert store.summarize(DLQ, ["type", "reason"], limit=1) == [Group(None, "SendMail", 7, 5, first, first)]
    assert store.queues()[0] == "billing"


def test_tables_without_a_dimension_still_group(any_queue, store):
    any_queue.add("metrics", 2)
    [group] = store.summarize(Selection(Table.METRICS), ["queue", "type", "reason"])
    assert group[:4] == ("mail", "", None, 2)


def test_histogram(any_queue, store):
    any_queue.add("dlq", 5, at=START, step=DAY)
    edges = [to_stamp(START + DAY * days) for days in (1, 3, 3.5, 3.6)]
    assert store.histogram(DLQ, edges) == [1, 2, 1, 0, 1]
    assert store.histogram(DLQ, []) == [5]


def test_cells_put_each_kind_of_row_in_its_bar_among_many_edges(any_queue, store):
    any_queue.add("dlq", 101, at=START, step=DAY)
    any_queue.add("dlq", 2, queue="billing", type="Charge", reason=3, at=START + 40 * DAY)
    any_queue.add("metrics", 2)
    edges = [to_stamp(START + DAY * days) for days in range(1, 101)]
    expected = [("billing", "Charge", 3, 40, 2), *(("mail", "SendMail", 0, bar, 1) for bar in range(101))]
    assert sorted(store.cells(DLQ, edges)) == expected
    assert store.cells(Selection(Table.METRICS), []) == [("mail", "", None, 0, 2)]


def test_a_job_shows_only_as_much_text_as_was_asked_for(any_queue, store):
    [key] = any_queue.add("dlq", payload="Привет, world  ", tags="", error_details=None, at=START)
    job = store.job(Table.DLQ, key.upper(), max_characters=6)
    assert job.sensitive == {"Payload": Excerpt("Привет", 15), "Tags": Excerpt("", 0), "ErrorDetails": None}
    assert (job.row.key, job.fields["FailedAtUtc"]) == (key, to_stamp(START))
    assert not job.fields.keys() & job.sensitive.keys()
    assert store.job(Table.DLQ, key, max_characters=0).sensitive["Payload"] == Excerpt("", 15)
    assert store.job(Table.DLQ, key + "x" * 300, max_characters=6) is None


def test_lookup_gives_the_version_that_a_scan_does_and_a_size(any_queue, store):
    [key] = any_queue.add("dlq", payload="x" * 10_000, id='a "quoted" \\ id')
    [row] = store.lookup(Table.DLQ, [key, "absent", "a\0"]).values()
    assert [row._replace(size=0)] == store.scan(DLQ, limit=5, versions=True)
    assert 10_000 <= row.size <= 21_000
    assert store.lookup(Table.DLQ, []) == {}


def test_locate(any_queue, store):
    places = {any_queue.add(place)[0].upper(): place for place in Place}
    assert store.locate([*places, "absent"]) == places


def test_identity_clock_and_size(any_queue, store):
    any_queue.add("archive", 3)
    [(applied,)] = any_queue.execute(
        f'SELECT "AppliedAtUtc" FROM {any_queue.name("SchemaMigrations")} WHERE "Version" = 1'
    )
    assert (store.identity().schema, store.identity().created_at[:19]) == (
        any_queue.schema,
        str(applied)[:19],
    )
    assert abs(store.now() - datetime.now(UTC)) < timedelta(minutes=5)
    assert store.table_size(Table.ARCHIVE).rows == 3
    assert store.table_size(Table.DLQ).rows == 0
    if any_queue.dialect != "tsql":  # where a login need not see sizes
        assert store.table_size(Table.ARCHIVE).bytes > 0


def test_lag_is_that_of_the_oldest_due_job(any_queue, store):
    now = datetime.now(UTC)
    any_queue.add("hot", status=2)
    any_queue.add("hot", scheduled_at_utc=now + DAY)
    assert store.pressure().queue_lag_seconds == 0
    any_queue.add("hot", scheduled_at_utc=now - DAY)
    assert store.pressure().queue_lag_seconds == pytest.approx(86_400, abs=300)
