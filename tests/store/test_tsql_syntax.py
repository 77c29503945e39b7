"""What the console sends to SQL Server, and makes of its answers. No server is needed."""

import ast
import inspect
import json
import re
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from itertools import product
from pathlib import Path

import pytest
from sqlfluff.core import FluffConfig, Lexer, Parser

from retention.store import dialects, grants
from retention.store.chokaq import DLQ, INDEXES
from retention.store.dialects.sql_server import SqlServerCatalog, SqlServerWriter
from retention.store.dialects.sql_server_session import SqlServerSession, batch
from retention.store.errors import RowsLocked, TableBusy
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position, Range, Row, WholeRow
from retention.store.sql.catalog import HIDDEN_TABLE
from retention.store.sql.store import SqlStore
from retention.store.tables import Table

AT = "2025-01-31 23:59:59.1234567"
# Whether the database ignores case, has row versions, and is Babelfish.
KINDS = list(product([True, False], repeat=3))
# By a phrase of the statement; the first that matches. Any other gets no rows.
ANSWERS = {
    "used_log_space_in_bytes": [(1,)],
    "sys.index_columns": [("JobsDLQ", "by queue", "Queue")],
    "sys.foreign_keys": [(1, "dbo", 'The "notes"', "refuse", "JobId", "Id")],
    "ProductVersion": [("12.0", 120, "[jobs]")],
    "sp_getapplock @Resource = N'retention:archive": [(-1,)],
    "sp_getapplock": [(0,)],
    "COMMIT TRANSACTION": [(1,)],
    "HAS_PERMS_BY_NAME": [(1,)],
    '"JobsHot" AS h': [(AT, AT)],
    "CAST(SYSUTCDATETIME": [(AT,)],
    'm."AppliedAtUtc"': [(AT,)],
    "SELECT (SELECT": [(0, 0)],
    "SELECT COUNT(*), SUM(": [(0, 0)],
    "\nSELECT COUNT(*)": [(0,)],
}


class Recorder(SqlServerSession):
    """Answers just enough to be asked the next thing."""

    driver_errors = ()
    blocked = False

    def __init__(self, ignores_case=True, versions=False, babelfish=False, answers=()):
        self.answers = {"SET NOCOUNT ON": [(ignores_case, babelfish, versions)], **dict(answers)}
        self.answers |= {phrase: rows for phrase, rows in ANSWERS.items() if phrase not in self.answers}
        self.sent, self.senders = {}, set()
        super().__init__({"OPTIONS": {}}, "chokaq", None)

    def _connect(self, database):
        pass

    def _call(self, work, seconds=None):
        return work()

    def _run(self, sql, parameters):
        text = batch(sql, parameters)
        self.sent[text.replace("= ?", "= NULL")] = None
        frame = inspect.currentframe()
        while frame := frame.f_back:
            self.senders.add((frame.f_code.co_filename, frame.f_code.co_name))
        if self.blocked:
            self.blocked = False
            raise RowsLocked
        return next((rows for phrase, rows in self.answers.items() if phrase in text), [])


class Watched:
    def __init__(self, target, called):
        self._target, self._called = target, called

    def __getattr__(self, name):
        self._called.add(name)
        return getattr(self._target, name)


def store_on(session):
    return SqlStore(session, SqlServerCatalog(session), SqlServerWriter, "db", "jobs")


@cache
def record(*kind):
    session, called = Recorder(*kind), set()
    store, catalog = Watched(store_on(session), called), SqlServerCatalog(session)
    session.begin_schema()
    for statement in (session.table_definition(DLQ), session.index_definition(INDEXES[0])):
        session.run(statement)
    session.insert("JobsDLQ", DLQ.columns[:2], [("a", "mail")])
    for ask in (store.identity, store.now, store.check, store.pressure, catalog.index_columns):
        ask()
    catalog.may("UPDATE", "StatsSummary", ["FailedTotal"])
    store.table_size(Table.DLQ)
    store.additions(Table.DLQ)
    catalog.hides_foreign_keys("JobsDLQ")
    session.blocked = True
    with suppress(RowsLocked):
        store.queues()

    moment = datetime(2025, 1, 1, tzinfo=UTC)
    holds = (Filter(types=("a",), failure_reasons=(1, 2)), Filter(ids=tuple(map(str, range(1001)))))
    holds += tuple(Filter(("a",), ("b",), failure_reasons=(reason,)) for reason in range(5))
    narrow = Selection(Table.DLQ, Filter(queues=("a", "b"), after=moment, before=moment), AT, holds)
    store.count(narrow)
    plain = Selection(Table.DLQ)
    store.summarize(plain, ["queue", "type", "reason"])
    store.summarize(plain, [])
    store.histogram(plain, [AT])
    store.cells(plain, [AT] * 20)
    store.texts(plain, ["Payload", "Tags"], after=Position(AT, "a"), limit=5, most_bytes=9, versions=True)
    store.texts_of(Table.DLQ, ["a"], ["ErrorDetails"], most_bytes=9)
    store.scan(plain, after=Position(AT, "a"), limit=1, versions=True, newest_first=True)
    store.read_whole(Table.DLQ, ["a"])
    store.job(Table.DLQ, "a", max_characters=1)
    store.locate(["a", 'needs "escaping"'])
    store.count(Selection(Table.DLQ, Filter(ids=("a",))))
    with suppress(TableBusy), store.lock(Table.ARCHIVE, lease_seconds=60):
        pass
    # The archive's statements are the DLQ's with other names.
    for table, key in ((Table.DLQ, "a"), (Table.METRICS, f"{AT}|0|-1|mail")):
        selection, row = Selection(table), Row(key, AT, "mail")
        span = Range(Position("2024", key), row.position, 1)
        store.next_range(selection, after=row.position, limit=1, weigh=0.5)
        store.sample(selection, share=0.5, limit=1)
        store.sizes(table, [row.key])
        store.scan(selection, limit=1, versions=True, sizes=True)
        store.lookup(table, [key])
        store.stretch(selection, [row])
        store.weigh_stretch(selection, [row])
        store.stretch(selection, [row], whole_up_to=100)
        store.survey(table, [row])
        store.survey_range(selection, span)
        store.selected_keys(selection, [key])
        with store.lock(table, lease_seconds=60) as locked:
            writer = Watched(locked, called)
            writer.delete_range(selection, span)
            writer.delete_stretch(selection, [row])
            writer.delete_rows(selection, [row])
            writer.locked_keys([row])
            writer.referenced_keys([row])
            if table is Table.DLQ:
                writer.restore([WholeRow(row, dict.fromkeys(column.name for column in DLQ.columns))])
    session.close()
    return session, called


@pytest.fixture(scope="module")
def unparsed():
    config = FluffConfig(overrides={"dialect": "tsql"})

    @cache
    def unparsed(sql):
        segments, errors = Lexer(config=config).lex(sql)
        return [*errors, *(part.raw for part in Parser(config=config).parse(segments).iter_unparsables())]

    return unparsed


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.large
def test_every_statement_parses(unparsed, kind):
    session, _ = record(*kind)
    assert [problem for sql in session.sent for problem in unparsed(sql)] == []
    assert [sql for sql in session.sent if re.search(r"\b(RECURSIVE|LIMIT)\b", sql)] == []


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_no_range_of_a_job_table_is_locked(kind):
    session, _ = record(*kind)
    hinted = [re.findall(r"\S+ \S+ \S+ WITH \([^)]*(?:SERIALIZABLE|HOLDLOCK)", sql) for sql in session.sent]
    assert {hint.split()[0] for hints in hinted for hint in hints} == {'"chokaq"."StatsSummary"'}
    assert not any(re.search("LEVEL (SERIALIZABLE|REPEATABLE)", sql) for sql in session.sent)


ROW = Row("a", AT, "mail")
DECISIONS = {
    "lookup": lambda store: store.lookup(Table.DLQ, ["a"]),
    "read_whole": lambda store: store.read_whole(Table.DLQ, ["a"]),
    "selected_keys": lambda store: store.selected_keys(Selection(Table.DLQ), ["a"]),
    "locate": lambda store: store.locate(["a"]),
    "survey": lambda store: store.survey(Table.DLQ, [ROW]),
    "survey_range": lambda store: store.survey_range(
        Selection(Table.DLQ), Range(ROW.position, ROW.position, 1)
    ),
    "next_range": lambda store: store.next_range(Selection(Table.DLQ), after=None, limit=1),
    "scan": lambda store: store.scan(Selection(Table.DLQ), limit=1, committed=True),
}


@pytest.mark.parametrize("decision", DECISIONS)
def test_a_read_that_decides_does_not_read_past_a_lock(decision):
    with closing(Recorder()) as session:
        session.blocked = True
        with pytest.raises(RowsLocked):
            DECISIONS[decision](store_on(session))
    assert not any("UNCOMMITTED" in sql for sql in session.sent)


class OpenRequeue(Recorder):
    """Answers as a server without row versions does, while one row is being removed and one edited."""

    def _run(self, sql, parameters):
        if "OPENJSON" not in sql:
            return super()._run(sql, parameters)
        asked = {row["c0"] for row in json.loads(parameters.values[0])}
        if "READPAST" in sql:
            return [(key,) for key in asked & {"free"}]
        if "READUNCOMMITTED" not in sql and asked & {"removed", "edited"}:
            raise RowsLocked
        return [(key,) for key in asked & {"free", "edited"}]


def test_a_row_that_an_open_transaction_removed_is_told_from_one_that_is_gone():
    rows = [Row(key, AT, "mail") for key in ("gone", "free", "removed", "long gone", "edited")]
    with closing(OpenRequeue()) as session, store_on(session).lock(Table.DLQ, lease_seconds=60) as writer:
        assert writer.locked_keys(rows) == {"removed", "edited"}


GB, GB_IN_PAGES = 2**30, 2**17


@pytest.mark.parametrize(
    ("files", "percent"),
    [
        ([(10 * GB_IN_PAGES, 2**28, 10, True, "L:", 90 * GB)], 9.5),
        ([(10 * GB_IN_PAGES, 20 * GB_IN_PAGES, 8192, False, "L:", 90 * GB)], 47.5),
        ([(10 * GB_IN_PAGES, -1, 0, False, "L:", 90 * GB)], 95),
        ([(10 * GB_IN_PAGES, 0, 10, True, "L:", 90 * GB)], 95),
        ([(10 * GB_IN_PAGES, -1, 10, True, "L:", GB // 2)], 95),
        ([(5 * GB_IN_PAGES, -1, 10, True, "L:", 10 * GB)] * 2, 47.5),
        ([(5 * GB_IN_PAGES, -1, 10, True, disk, 5 * GB) for disk in ("L:", "M:")], 47.5),
        ([(10 * GB_IN_PAGES, -1, 10, True)], 950 / 2048),
        ([], None),
    ],
    ids=[
        *("grows", "capped", "fixed", "may not grow", "next step does not fit"),
        *("two on one disk", "two disks", "disk unknown", "files unknown"),
    ],
)
def test_the_log_is_judged_by_the_room_that_it_can_grow_into(files, percent):
    answers = {"used_log_space_in_percent": [(95,)], "used_log_space_in_bytes": [(9.5 * GB,)]}
    with closing(Recorder(answers=answers | {"sys.database_files": files})) as session:
        assert store_on(session).pressure().log_used_percent == pytest.approx(percent)


@pytest.mark.parametrize(("signal", "source"), [("lag", "JobsHot"), ("log", "log_space")])
def test_a_signal_that_is_not_asked_for_is_not_read(signal, source):
    with closing(Recorder(answers={"sys.database_files": [(1, 0, 0, False)]})) as session:
        assert store_on(session).pressure(**{signal: False}).count(None) == 1
        assert not any(source in sql for sql in session.sent)
        assert None not in store_on(session).pressure()
        assert any(source in sql for sql in session.sent)


@pytest.mark.parametrize(("referred_to", "may_see", "hidden"), [(1, 0, True), (1, 1, False), (0, 0, False)])
def test_a_foreign_key_that_the_login_cannot_see_counts_as_a_cascade(referred_to, may_see, hidden):
    answers = {"sys.foreign_keys": [], "TableHasForeignRef": [(referred_to, may_see)]}
    with closing(Recorder(answers=answers)) as session:
        assert store_on(session).additions(Table.DLQ).cascades == ((HIDDEN_TABLE,) if hidden else ())


def test_the_grant_script_parses(unparsed, settings):
    settings.RETENTION_STORE_URL = ""
    assert unparsed(grants.grant_script()) == []


def test_the_parser_refuses_another_dialect(unparsed):
    assert unparsed("DELETE FROM t USING k WHERE t.a = k.a RETURNING t.a;")


@pytest.mark.parametrize(("size", "warned"), [(2000, False), (2001, True)])
def test_a_batch_size_that_can_escalate_is_a_finding(settings, size, warned):
    settings.RETENTION_BATCH_SIZE = size
    with closing(Recorder()) as session:
        findings = SqlServerCatalog(session).engine_findings()
    assert any("RETENTION_BATCH_SIZE" in finding.fix for finding in findings) is warned


def test_no_method_is_left_out():
    session, called = record(False, False, False)
    assert called == {name for name in (*vars(JobStore), *vars(TableWriter)) if not name.startswith("_")}
    senders = {
        (str(path), function.name)
        for path in Path(dialects.__file__).parent.glob("sql_server*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef) and ".run(" in ast.unparse(function)
    }
    assert senders - session.senders == set()
