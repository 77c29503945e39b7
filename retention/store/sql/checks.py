"""Whether a job store is fit for the console, and what to do where it is not."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from django.utils.translation import gettext as _

from retention.store import chokaq
from retention.store.rows import Finding, Level
from retention.store.schema import Need
from retention.store.sql.catalog import Catalog, additions
from retention.store.tables import Table

# Clocks kept by NTP differ by far less, and the shortest retention is an hour.
MAX_CLOCK_GAP_SECONDS = 60


def check(catalog: Catalog, now: Callable[[], datetime]) -> list[Finding]:
    columns = {(table.lower(), column.lower()) for table, column in catalog.columns()}
    tables = {
        shape.name
        for shape in chokaq.SHAPES
        if any(shape.name.lower() == table for table, _column in columns)
    }
    findings = [*catalog.engine_findings(), *_tables(catalog, tables, columns)]
    if tables:
        findings += [*_additions(catalog, tables), *_indexes(catalog, tables), *_permissions(catalog, tables)]
    return [*findings, _clock(now())]


def _tables(catalog: Catalog, tables: set[str], columns: set[tuple[str, str]]) -> list[Finding]:
    session = catalog.session
    if not tables:
        problem = _("None of the queue's tables is in the schema %(schema)s, or this login may not see them.")
        fix = _(
            "Check the database in RETENTION_STORE_URL and the name in RETENTION_STORE_SCHEMA, and the"
            " login's permissions with check_store --print-grants."
            " For a trial, sample_store makes the tables."
        )
        return [Finding("tables", Level.ERROR, problem % {"schema": session.schema}, fix)]
    needed = {need.table: need.columns for need in chokaq.TO_READ}
    absent = [shape.name for shape in chokaq.SHAPES if shape.name not in tables] + [
        f"{shape.name}.{name}"
        for shape in chokaq.SHAPES
        for name in needed[shape.name] or [column.name for column in shape.columns]
        if shape.name in tables and (shape.name.lower(), name.lower()) not in columns
    ]
    upgrade = _("Upgrade the queue and let it apply its schema, or let this login see them.")
    if absent == [chokaq.METRICS.name]:
        problem = _("There is no MetricBuckets table, so a policy for metrics cannot run.")
        return [Finding("tables", Level.WARNING, problem, upgrade)]
    if absent:
        return [
            Finding(
                "tables",
                Level.ERROR,
                _("These are missing: %(names)s.") % {"names": ", ".join(absent)},
                upgrade,
            )
        ]
    if not catalog.may("SELECT", chokaq.MIGRATIONS.name):
        return []  # the permissions say so
    [(version,)] = session.run(
        f'SELECT MAX(m."{chokaq.VERSION}") FROM {session.table(chokaq.MIGRATIONS.name)} AS m'
    )
    return [_version(version)]


def _version(version: int | None) -> Finding:
    if version is None:
        return Finding("tables", Level.ERROR, _("SchemaMigrations is empty."), _("Start the queue once."))
    message = _("The queue's tables are at schema version %(version)s.") % {"version": version}
    if version <= chokaq.KNOWN_VERSION:
        return Finding("tables", Level.OK, message)
    problem = _("The console knows versions up to %(known)s, and would not export a column added since.")
    fix = _("Upgrade the console before the next purge.")
    return Finding("tables", Level.WARNING, f"{message} {problem % {'known': chokaq.KNOWN_VERSION}}", fix)


def _additions(catalog: Catalog, tables: set[str]) -> list[Finding]:
    findings = []
    for table in Table:
        if (name := table.spec.name) not in tables:
            continue
        added = additions(catalog, table)
        cases = (
            (
                added.columns,
                _("%(table)s has columns that the console does not know and does not export: %(names)s."),
                _("Copy their values elsewhere before a deletion, or drop them if nothing needs them."),
            ),
            (
                added.cascades,
                _("Deleting from %(table)s can delete or alter rows that no export has, in: %(names)s."),
                _("Back those rows up, or change the foreign key to ON DELETE NO ACTION to keep their jobs."),
            ),
            (
                added.references,
                _("Rows of %(table)s cannot be deleted while a foreign key refers to them from: %(names)s."),
                _("Delete the referring rows first, or drop the foreign key."),
            ),
        )
        findings += [
            Finding("additions", Level.WARNING, problem % {"table": name, "names": ", ".join(names)}, fix)
            for names, problem, fix in cases
            if names
        ]
        if catalog.hides_foreign_keys(name):
            problem = _(
                "A foreign key refers to %(table)s, and this login may not see every table that has one."
            )
            fix = _("Have the DBA run the script that check_store --print-grants prints.")
            findings.append(Finding("additions", Level.WARNING, problem % {"table": name}, fix))
    return findings


def _indexes(catalog: Catalog, tables: set[str]) -> list[Finding]:
    findings = []
    for index in chokaq.INDEXES:
        if index.table.name in tables and not catalog.has_index(index.table.name, index.columns):
            if len(index.columns) == 1:
                problem = _("%(table)s has no index on %(columns)s, so every batch reads the whole table.")
            else:
                problem = _("%(table)s has no index on %(columns)s, so some filters are slow.")
            names = {"table": index.table.name, "columns": ", ".join(index.columns)}
            findings.append(
                Finding("indexes", Level.WARNING, problem % names, catalog.session.index_definition(index))
            )
    return findings or [Finding("indexes", Level.OK, _("Every index that the console uses is there."))]


def _permissions(catalog: Catalog, tables: set[str]) -> list[Finding]:
    def lacking(needs: Iterable[Need]) -> str:
        return ", ".join(str(need) for need in needs if need.table in tables and not catalog.may(*need))

    fix = _("Have the DBA run the script that check_store --print-grants prints.")
    to_delete = chokaq.TO_DELETE + (chokaq.TO_SEE_LOCKS if catalog.locks_need_update else ())
    cases = (
        (chokaq.TO_READ, Level.ERROR, _("The login cannot read the queue's tables. It lacks: %(needs)s.")),
        (
            to_delete,
            Level.WARNING,
            _("The login can browse and preview, but not delete. It lacks: %(needs)s."),
        ),
        (chokaq.TO_RESTORE, Level.WARNING, _("The login cannot restore. It lacks: %(needs)s.")),
    )
    finding = Finding("permissions", Level.OK, _("The login may read, delete and restore."))
    for needs, level, problem in cases:
        if lacks := lacking(needs):
            finding = Finding("permissions", level, problem % {"needs": lacks}, fix)
            break
    writes = ("INSERT", "UPDATE", "DELETE")
    if (
        catalog.has_logins
        and chokaq.HOT.name in tables
        and any(catalog.may(action, chokaq.HOT.name) for action in writes)
    ):
        problem = _("The login may change JobsHot. The console never does, and is safer without the right.")
        return [finding, Finding("permissions", Level.WARNING, problem, fix)]
    return [finding]


def _clock(theirs: datetime) -> Finding:
    gap = abs((datetime.now(UTC) - theirs).total_seconds())
    if gap <= MAX_CLOCK_GAP_SECONDS:
        return Finding("clock", Level.OK, _("The job store's clock agrees with the console's."))
    problem = _(
        "The job store's clock and the console's are %(seconds)d s apart. Cutoffs use the earlier one."
    )
    return Finding("clock", Level.WARNING, problem % {"seconds": gap}, _("Keep both machines' time by NTP."))
