"""Putting the report together. docs/reference/report-format.md describes every field."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.utils import timezone, translation

from retention.audit import actions
from retention.audit.access import require_auditor
from retention.audit.models import Entry, Outcome
from retention.audit.provenance import Copy, value_in
from retention.audit.verifications import report_damage
from retention.core import shares
from retention.core.actors import Actor
from retention.receipts.checking import REPORT_FORMAT, VERSIONS
from retention.receipts.period import rules
from retention.receipts.period.erasures import PLACES, erasures_in, failures_of
from retention.receipts.period.excerpt import Excerpt
from retention.receipts.period.periods import Period, spelled
from retention.receipts.period.runs import UNFINISHED, RunInPeriod, runs_in
from retention.runs.models import RunKind
from retention.store.tables import Table

_SUBJECTS_NAMED = 20


def period_report(actor: Actor, period: Period) -> dict[str, Any]:
    require_auditor(actor)
    period.check()
    shares.DOWNLOADS.take()
    issued_at, excerpt = timezone.now(), Excerpt(period)
    runs = runs_in(excerpt)
    restores = [run for run in runs if run.kind == RunKind.RESTORE]
    others = [run for run in runs if run.kind != RunKind.RESTORE]
    deletions = [run for run in others if run.rows["deleted"] or run.rows["in_doubt"]]
    erasures = erasures_in(excerpt, runs)
    parts = {
        "exceptions": _exceptions(excerpt, runs, deletions) | {"incomplete_erasures": failures_of(erasures)},
        "totals": {
            **{name: sum(r.rows["deleted"] for r in deletions if r.table == name) for name in Table.values},
            "restored": sum(run.rows["restored"] for run in restores),
        },
        "erased": {place: sum(each["erased"][place] for each in erasures) for place in PLACES},
        "erasures": erasures,
        "deletions": [run.as_deletion() for run in deletions],
        "restores": [run.as_restore() for run in restores if run.steps],
        "unfinished": [run.described() for run in runs if run.state == UNFINISHED],
        "at_start": rules.at_start(excerpt),
        "changes": rules.changes(excerpt),
        "roles": rules.roles(excerpt),
        "refused": _refused(excerpt.refused()),
    }
    with translation.override(None):
        verification = excerpt.verification()
    if excerpt.findings:
        report_damage(excerpt.findings[0])
    return {
        "format": REPORT_FORMAT,
        "version": VERSIONS[REPORT_FORMAT],
        "verification": verification,
        "environment": settings.RETENTION_ENVIRONMENT,
        "period": {
            "after": spelled(period.after),
            "before": spelled(period.before),
            "ended": period.before <= issued_at,
        },
        "issued_at": spelled(issued_at),
        "issued_to": actor.name,
        **parts,
    }


def _exceptions(excerpt: Excerpt, runs: list[RunInPeriod], deletions: list[RunInPeriod]) -> dict[str, Any]:
    return {
        # A waiver counts even if its run then deleted nothing.
        "waivers": [run.as_deletion() for run in runs if run.provenance.waivers],
        "no_copy": [run.as_deletion() for run in deletions if run.provenance.copy != Copy.ALL],
        "no_approval": [
            run.as_deletion()
            for run in deletions
            if run.table == Table.DLQ and run.provenance.requested_by and not run.provenance.approved_by
        ],
        "in_doubt": [run.described() for run in runs if run.rows["in_doubt"]],
        "failed_runs": [
            {
                **run.naming(),
                **_event(entry),
                "ended_as": value_in(entry.details, "state", str),
                "state": run.state,
            }
            for run in runs
            for entry in run.failures
        ],
        "damage": [
            {**_event(entry), "action": entry.action, "subject": entry.subject, "label": entry.subject_label}
            for entry in excerpt.during([actions.FIND_DAMAGE, actions.VERIFY_EXPORT])
            if entry.action == actions.FIND_DAMAGE.code or entry.outcome == Outcome.FAILED
        ],
    }


def _event(entry: Entry) -> dict[str, Any]:
    return {"entry": entry.id, "at": spelled(entry.at), "reason": entry.reason}


def _refused(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    """By who tried what, and why not. One script can be refused thousands of times."""
    groups: dict[tuple[str, str, str], dict[str, Any]] = {}
    for entry in entries:
        code = value_in(entry.details, "code", str) or ""
        group = groups.setdefault(
            (entry.actor, entry.action, code),
            {"actor": entry.actor, "action": entry.action, "code": code, "attempts": 0, "subjects": []}
            | _event(entry),
        )
        group["attempts"] += value_in(entry.details, "repeats", int) or 1
        group["last_at"] = spelled(entry.at)
        subjects = value_in(entry.details, "subjects", list) or [entry.subject_label or entry.subject]
        group["subjects"] = list(dict.fromkeys([*group["subjects"], *map(str, subjects)]))[:_SUBJECTS_NAMED]
    return list(groups.values())
