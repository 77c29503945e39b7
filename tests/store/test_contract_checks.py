"""Every dialect says what is wrong with a store, and each fix that it prints works."""

import re
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
import time_machine

from retention.store import grants
from retention.store.connection import examine_store, open_store
from retention.store.errors import RowsReferenced, StoreReadOnly
from retention.store.filters import Selection
from retention.store.rows import Level
from retention.store.tables import Table
from tests.support.queue import Queue

DLQ = Selection(Table.DLQ)


def problems(topic):
    return [f for f in examine_store().findings if f.topic == topic and f.level is not Level.OK]


def test_the_queues_own_tables_are_fit(any_queue):
    fitness = examine_store()
    passed = {finding.topic for finding in fitness.findings if finding.level is Level.OK}
    assert passed >= {"connection", "version", "tables", "indexes", "permissions", "clock"}
    assert fitness.level is not Level.ERROR
    assert fitness.identity.schema == any_queue.schema


def test_a_missing_age_index_is_named_with_the_statement_that_makes_it(any_queue):
    any_queue.add("archive", 3)
    any_queue.drop_index("archive", "Date")
    [finding] = problems("indexes")
    assert finding.level is Level.WARNING
    assert "JobsArchive has no index on FinishedAtUtc" in finding.message

    with open_store() as store, store.lock(Table.ARCHIVE, lease_seconds=60) as writer:
        selection = Selection(Table.ARCHIVE)
        writer.delete_range(selection, store.next_range(selection, after=None, limit=2))
    assert any_queue.count("archive") == 1

    any_queue.execute(finding.fix)
    assert problems("indexes") == []


@pytest.mark.parametrize(
    ("damage", "level", "words"),
    [
        ("DROP TABLE {metrics}", Level.WARNING, "no MetricBuckets"),
        ("DROP TABLE {versions}", Level.ERROR, "missing: SchemaMigrations"),
        ('ALTER TABLE {dlq} DROP COLUMN "WorkerId"', Level.ERROR, "missing: JobsDLQ.WorkerId"),
        ("DELETE FROM {versions}", Level.ERROR, "SchemaMigrations is empty"),
        ('UPDATE {versions} SET "Version" = 4 WHERE "Version" = 3', Level.WARNING, "schema version 4"),
    ],
)
def test_tables_of_another_shape(any_queue, damage, level, words):
    name = any_queue.name
    any_queue.execute(
        damage.format(metrics=name("metrics"), dlq=name("dlq"), versions=name("SchemaMigrations"))
    )
    [finding] = problems("tables")
    assert finding.level is level
    assert words in finding.message
    assert finding.fix


def test_a_teams_additions_are_warnings_with_a_way_out(any_queue):
    assert problems("additions") == []
    any_queue.add_column("dlq", "Tenant")
    any_queue.refer_to("dlq", on_delete="CASCADE", name="Notes")
    any_queue.refer_to("archive", name="Invoices")

    reference, column, cascade = found = problems("additions")

    assert re.search(r"(?i)JobsArchive cannot be deleted .*Invoices", reference.message)
    assert re.search(r"(?i)JobsDLQ has columns .*Tenant", column.message)
    assert re.search(r"(?i)from JobsDLQ can delete .*Notes", cascade.message)
    assert all(finding.level is Level.WARNING and finding.fix for finding in found)


def test_a_mistyped_schema(server_queue, settings):
    settings.RETENTION_STORE_SCHEMA = "chokak"
    [finding] = problems("tables")
    assert "schema chokak" in finding.message
    assert examine_store().identity is None


def test_clocks_that_disagree(server_queue):
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):
        [finding] = problems("clock")
    assert int(re.search(r"(\d+) s apart", finding.message)[1]) == pytest.approx(3600, abs=300)


@pytest.fixture
def log_in(server_queue, settings, monkeypatch):
    """Runs the DBA's script, and points the settings at a new login that has only its role."""
    name, password = f"console_{uuid.uuid4().hex[:8]}", f"Aa1-{uuid.uuid4().hex}"
    role, run, is_postgres = f"{name}_role", server_queue.execute, server_queue.dialect == "postgres"
    monkeypatch.setattr(grants, "ROLE", role)
    if not is_postgres and server_queue.is_babelfish:
        pytest.skip("Babelfish has neither DENY nor column permissions")

    def log_in(*, read_only=False):
        script = grants.grant_script()
        if read_only:
            script = re.sub(r"(?s)-- To clean up.*(?=-- Active jobs)", "", script)
        run(script)
        run(script)
        if is_postgres:
            run(f"CREATE ROLE {name} LOGIN PASSWORD '{password}' IN ROLE {role}")
        else:
            run(f"CREATE LOGIN {name} WITH PASSWORD = '{password}'")
            run(f"CREATE USER {name} FOR LOGIN {name}")
            run(f"ALTER ROLE {role} ADD MEMBER {name}")
        url = urlsplit(server_queue.url)
        url = url._replace(netloc=f"{name}:{password}@{url.netloc.rpartition('@')[2]}").geturl()
        settings.RETENTION_STORE_URL = url
        return Queue(url, server_queue.schema)

    yield log_in
    if is_postgres:
        run(f"DROP OWNED BY {role}; DROP ROLE {name}; DROP ROLE {role}")
    else:
        run(f"DROP USER {name}; DROP ROLE {role}; DROP LOGIN {name}")


def lacks():
    """Less the optional right to see how full the log is."""
    return [finding.message for finding in problems("permissions") if "log's use" not in finding.message]


def test_the_grant_script_allows_all_our_work_and_nothing_on_active_jobs(server_queue, log_in):
    for table in (*Table, "hot"):
        server_queue.add(table, 2)
    assert any("may change JobsHot" in message for message in lacks())
    console = log_in()
    assert lacks() == []

    with open_store() as store:
        assert store.pressure().queue_lag_seconds > 0
        for table in Table:
            selection = Selection(table)
            rows = store.scan(selection, limit=1, versions=True)
            whole = store.read_whole(table, [rows[0].key])
            with store.lock(table, lease_seconds=60) as writer:
                assert writer.locked_keys(rows) == set()
                writer.delete_rows(selection, rows)
                writer.delete_range(selection, store.next_range(selection, after=None, limit=1))
                assert store.survey(table, rows).gone == {rows[0].key}
                if table is not Table.METRICS:
                    writer.restore(whole)
    assert server_queue.counters() == {"mail": (1, 1)}

    for statement in ("DELETE FROM {}", 'UPDATE {} SET "Status" = 2', 'SELECT "Payload" FROM {}'):
        with pytest.raises(Exception, match=r"permission (was )?denied"):
            console.execute(statement.format(console.name("hot")))


def test_a_table_that_the_login_cannot_read_is_still_named(server_queue, log_in):
    notes = server_queue.refer_to("dlq", server_queue.add("dlq"))
    log_in()
    with open_store() as store, store.lock(Table.DLQ, lease_seconds=60) as writer:
        rows = store.scan(DLQ, limit=1)
        assert store.additions(Table.DLQ).references == (notes,)
        assert writer.referenced_keys(rows) == set()
        with pytest.raises(RowsReferenced, match=notes):
            writer.delete_rows(DLQ, rows)


def test_a_read_only_login_browses_and_deletes_nothing(server_queue, log_in):
    [key] = server_queue.add("dlq")
    log_in(read_only=True)
    [message] = lacks()
    assert "can browse and preview, but not delete" in message

    with open_store() as store:
        rows = store.scan(DLQ, limit=5, versions=True)
        assert store.summarize(DLQ, ["queue"])[0].rows == store.table_size(Table.DLQ).rows == len(rows) == 1
        assert store.locate([key]) == {key: "dlq"}
        with store.lock(Table.DLQ, lease_seconds=60) as writer, pytest.raises(StoreReadOnly):
            writer.delete_rows(DLQ, rows)
    assert server_queue.ids("dlq") == {key}
