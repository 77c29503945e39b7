"""sample_store makes a store that the console accepts, and never touches one that exists."""

import hashlib
import io
import json
import uuid
from collections import Counter
from datetime import UTC, datetime
from random import Random

import pytest
from django.core.management import CommandError, call_command

from retention.store.connection import examine_store, open_store
from retention.store.rows import Level, from_stamp
from retention.store.sample import SampleSize, create_sample
from retention.store.sample.customers import REGULARS
from retention.store.sample.lifelike import LifelikeRows
from retention.store.sample.plain import PlainRows
from retention.store.sample.year import Calendar


@pytest.fixture
def empty(any_queue):
    any_queue.drop_tables()
    return any_queue


def sample_store(*arguments):
    call_command("sample_store", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_the_rows_asked_for_with_counters_to_match(empty):
    assert "2,100 archived" in sample_store("--archive=2100", "--dlq=300", "--metrics=200", "--hot=20")

    assert [empty.count(table) for table in SampleSize._fields] == [2100, 300, 200, 20]
    good, bad = (Counter(row["Queue"] for row in empty.rows(table).values()) for table in ("archive", "dlq"))
    assert empty.counters() == {name: (good[name], bad[name]) for name in good | bad}
    findings = examine_store().findings
    assert [f.level for f in findings if f.topic in ("tables", "indexes")] == [Level.OK, Level.OK]
    with open_store() as store:
        assert store.pressure().queue_lag_seconds == 0


def test_no_rows_at_all(empty):
    create_sample(SampleSize(0, 0, 0, 0))
    assert [empty.count(table) for table in SampleSize._fields] == [0, 0, 0, 0]
    assert examine_store().level is not Level.ERROR


def test_a_store_that_has_a_table_is_refused(any_queue):
    ids = set(any_queue.add("dlq"))
    any_queue.execute(f"DROP TABLE {any_queue.name('archive')}")
    with pytest.raises(CommandError, match="already has JobsDLQ"):
        sample_store("--archive=1")
    assert any_queue.ids("dlq") == ids


def test_an_interrupted_sample_can_be_made_again(empty):
    def interrupt(rows):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create_sample(SampleSize(5, 5, 5, 5), progress=interrupt)
    create_sample(SampleSize(2, 0, 0, 0))
    assert empty.count("archive") == 2


def test_it_looks_like_a_queues_year(sqlite_queue):
    sqlite_queue.drop_tables()
    create_sample(SampleSize(0, 4000, 0, 0), seed=1)
    rows = list(sqlite_queue.rows("dlq").values())
    ages = [(datetime.now(UTC) - from_stamp(row["FailedAtUtc"])).total_seconds() / 86_400 for row in rows]

    assert 0 < min(ages) < 5 < 360 < max(ages) < 366
    assert len({row["Queue"] for row in rows}) >= 5
    [(_, worst_day), (_, next_worst)] = Counter(map(int, ages)).most_common(2)
    assert worst_day > 4 * next_worst
    assert Counter(row["FailedAtUtc"] for row in rows).most_common(1)[0][1] == 200
    assert max(len(row["Payload"]) for row in rows) > 20_000
    assert all(json.loads(row["Payload"]) and uuid.UUID(row["Id"]).version == 4 for row in rows)
    assert all(row["CreatedAtUtc"] < row["FailedAtUtc"] for row in rows)


def test_customers_recur_in_both_tables_escaped_as_dotnet_does():
    rows = LifelikeRows(Calendar(datetime(2026, 1, 1, tzinfo=UTC)), Random(1))

    for table in (rows.archive, rows.dlq):
        payloads = [payload for _id, _queue, _type, payload, *_rest in table(3000)]
        jobs = [json.loads(payload) for payload in payloads]
        named = {job.get("to") or json.loads(job.get("body", "{}")).get("email") for job in jobs}
        assert named >= {customer.email for customer in REGULARS}
        assert any(r"zoe\u002Bshop" in payload for payload in payloads)
        assert all(payload.isascii() and not set("+'&") & set(payload) for payload in payloads)


def test_plain_rows_stay_those_that_the_benchmarks_were_measured_on(sqlite_queue):
    rows = PlainRows(Calendar(datetime(2026, 1, 1, tzinfo=UTC)), Random(1))
    made = repr([*rows.archive(300), *rows.dlq(300), *rows.metrics(50), *rows.hot(20)])
    assert hashlib.sha256(made.encode()).hexdigest().startswith("eb16670f2b96bbdf")

    sqlite_queue.drop_tables()
    sample_store("--archive=0", "--dlq=50", "--metrics=0", "--plain")
    assert max(len(row["ErrorDetails"]) for row in sqlite_queue.rows("dlq").values()) < 200


@pytest.mark.parametrize("count", ["-1", "many", "1.5", "9" * 30])
def test_a_bad_count_makes_no_file(settings, tmp_path, count):
    settings.RETENTION_STORE_URL = f"sqlite:///{tmp_path}/new.db"
    with pytest.raises(CommandError, match="--dlq: write a whole number"):
        sample_store(f"--dlq={count}")
    assert not (tmp_path / "new.db").exists()
