"""Every statement that the console sends to Microsoft SQL Server parses as T-SQL. No server is needed."""

import ast
import inspect
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlfluff.core import FluffConfig, Lexer, Parser

from retention.store import grants, tsql
from retention.store.errors import RowsLocked, TableBusy
from retention.store.filters import Filter, Selection
from retention.store.interface import JobStore, TableWriter
from retention.store.rows import Position, Range, Row, WholeRow
from retention.store.schema import DLQ, INDEXES
from retention.store.sql.store import SqlStore
from retention.store.tables import Table
from retention.store.tsql.catalog import TsqlCatalog
from retention.store.tsql.link import TsqlLink, batch
from retention.store.tsql.writer import TsqlWriter

AT = "2025-01-31 23:59:59.1234567"
# By a phrase of the statement; the first that matches. Any other gets no rows.
ANSWERS = {
    "SET NOCOUNT ON": [(1, None, 0)],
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


class Recorder(TsqlLink):
    """Answers just enough to be asked the next thing."""

    driver_errors = ()
    blocked = False

    def _connect(self, database):
        self.sent = {}
        self.senders = set()

    def _run(self, sql, parameters):
        text = batch(sql, parameters)
        self.sent[text.replace("= ?", "= NULL")] = None
        frame = inspect.currentframe()
        while frame := frame.f_back:
            self.senders.add((frame.f_code.co_filename, frame.f_code.co_name))
        if self.blocked:
            self.blocked = False
            raise RowsLocked
        return next((rows for phrase, rows in ANSWERS.items() if phrase in text), [])


class Watched:
    def __init__(self, target, called):
        self._target, self._called = target, called

    def __getattr__(self, name):
        self._called.add(name)
        return getattr(self._target, name)


def record():
    link, called = Recorder({"OPTIONS": {}}, "chokaq", None), set()
    catalog = TsqlCatalog(link)
    store = Watched(SqlStore(link, catalog, TsqlWriter, "db", "jobs"), called)
    link.begin_schema()
    for statement in (DLQ.create(link), INDEXES[0].create(link)):
        link.run(statement)
    link.insert("JobsDLQ", DLQ.columns[:2], [("a", "mail")])
    for ask in (store.identity, store.now, store.check, store.pressure, catalog.index_columns):
        ask()
    catalog.may("UPDATE", "StatsSummary", ["FailedTotal"])
    store.table_size(Table.DLQ)
    link.blocked = True
    store.queues()

    moment = datetime(2025, 1, 1, tzinfo=UTC)
    holds = (Filter(types=("a",), failure_reasons=(1, 2)), Filter(ids=tuple(map(str, range(1001)))))
    narrow = Selection(Table.DLQ, Filter(queues=("a", "b"), after=moment, before=moment), AT, holds)
    store.count(narrow)
    plain = Selection(Table.DLQ)
    store.summarize(plain, ["queue", "type", "reason"])
    store.summarize(plain, [])
    store.histogram(plain, [AT])
    store.scan(plain, after=Position(AT, "a"), limit=1, versions=True, newest_first=True)
    store.read_whole(Table.DLQ, ["a"])
    store.job(Table.DLQ, "a", max_characters=1)
    store.locate(["a"])
    with suppress(TableBusy), store.lock(Table.ARCHIVE, lease_seconds=60):
        pass
    # The archive's statements are the DLQ's with other names.
    for table, key in ((Table.DLQ, "a"), (Table.METRICS, f"{AT}|0|-1|mail")):
        selection, row = Selection(table), Row(key, AT, "mail")
        span = Range(Position("2024", key), row.position, 1)
        store.next_range(selection, after=row.position, limit=1)
        store.lookup(table, [key])
        store.size_if_unchanged(table, [row])
        store.survey(table, [row])
        store.ends_gone(table, span)
        with store.lock(table, lease_seconds=60) as locked:
            writer = Watched(locked, called)
            writer.delete_range(selection, span)
            writer.delete_rows(selection, [row])
            writer.locked_keys([row])
            if table is Table.DLQ:
                writer.restore([WholeRow(row, dict.fromkeys(column.name for column in DLQ.columns))])
    return link, called


@pytest.fixture(scope="module")
def unparsed():
    config = FluffConfig(overrides={"dialect": "tsql"})

    def unparsed(sql):
        segments, errors = Lexer(config=config).lex(sql)
        return [*errors, *(part.raw for part in Parser(config=config).parse(segments).iter_unparsables())]

    return unparsed


def test_every_statement_parses(unparsed):
    link, _ = record()
    assert [problem for sql in link.sent for problem in unparsed(sql)] == []


def test_the_grant_script_parses(unparsed, settings):
    settings.RETENTION_STORE_URL = ""
    assert unparsed(grants.grant_script()) == []


def test_the_parser_refuses_another_dialect(unparsed):
    assert unparsed("DELETE FROM t USING k WHERE t.a = k.a RETURNING t.a;")


@pytest.mark.parametrize(("size", "warned"), [(2000, False), (2001, True)])
def test_a_batch_size_that_can_escalate_is_a_finding(settings, size, warned):
    settings.RETENTION_BATCH_SIZE = size
    findings = TsqlCatalog(Recorder({"OPTIONS": {}}, "chokaq", None)).engine_findings()
    assert any("RETENTION_BATCH_SIZE" in finding.fix for finding in findings) is warned


def test_no_method_is_left_out():
    link, called = record()
    assert called == {name for name in (*vars(JobStore), *vars(TableWriter)) if not name.startswith("_")}
    senders = {
        (str(path), function.name)
        for path in Path(tsql.__file__).parent.glob("*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef) and ".run(" in ast.unparse(function)
    }
    assert senders - link.senders == set()
