"""What erasures did in the period.

Rows in the job store count with their runs. Those in exports count each time that the erasure ends, by what
that adds to its total before. So periods add up here too.
"""

from typing import Any

from approvals.host import Event
from retention.audit import actions
from retention.audit.models import Entry
from retention.audit.provenance import number_in, value_in
from retention.receipts.period.excerpt import Excerpt
from retention.receipts.period.periods import spelled
from retention.receipts.period.runs import UNFINISHED, RunInPeriod, people_of
from retention.runs.models import RunKind
from retention.store.tables import Table

_TABLES = (Table.DLQ.value, Table.ARCHIVE.value)
PLACES = (*_TABLES, "exports")

_OPEN, _GRANT = (actions.REQUEST_ACTIONS[event] for event in (Event.OPEN, Event.GRANT))
_ENDS = {action.code: state for state, action in actions.ERASURE_END_ACTIONS.items()}
_STEPS = [*actions.ERASURE_END_ACTIONS.values(), actions.RESUME_ERASURE]


def erasures_in(excerpt: Excerpt, runs: list[RunInPeriod]) -> list[dict[str, Any]]:
    """Each that was approved, had a run, was resumed or ended in the period."""
    runs = [run for run in runs if run.kind == RunKind.ERASURE]
    grants = (each for each in excerpt.during([_GRANT]) if value_in(each.details, "kind", str) == "erasure")
    found = {number_in(entry.thread, "request") for entry in (*grants, *excerpt.during(_STEPS))}
    numbers = sorted(filter(None, found | {run.provenance.request for run in runs}))
    subjects = [f"{kind}:{number}" for number in numbers for kind in ("request", "erasure")]
    stories = excerpt.about(subjects, [_OPEN, _GRANT, *_STEPS])
    known = {
        number: story
        for number in numbers
        if (story := _before_the_end(excerpt, stories[f"request:{number}"] + stories[f"erasure:{number}"]))
    }
    provenance = excerpt.provenance([story[-1] for story in known.values()])
    return [
        people_of(provenance[story[-1].id])
        | _described(excerpt, story, [run for run in runs if run.provenance.request == number])
        | {"request": number}
        for number, story in known.items()
    ]


def _before_the_end(excerpt: Excerpt, story: list[Entry]) -> list[Entry]:
    return [entry for entry in story if entry.at < excerpt.period.before]


def _described(excerpt: Excerpt, story: list[Entry], runs: list[RunInPeriod]) -> dict[str, Any]:
    opened, granted = (next((e for e in story if e.action == step.code), None) for step in (_OPEN, _GRANT))
    ends = [entry for entry in story if entry.action in _ENDS]
    end = story[-1] if story[-1].action in _ENDS else None
    earlier = _from_exports([entry for entry in ends if entry.at < excerpt.period.after])
    return {
        "reference": value_in(opened and opened.after, "reference", str),
        "reason": opened.reason if opened else "",
        "approved_at": spelled(granted.at) if granted else None,
        "state": _ENDS[end.action] if end else UNFINISHED,
        "ended_at": spelled(end.at) if end else None,
        "erased": {
            **{table: sum(run.rows["deleted"] for run in runs if run.table == table) for table in _TABLES},
            "exports": _from_exports(ends) - earlier,
        },
        "remaining": value_in(end and end.details, "remaining", dict),
        "runs": [run.number for run in runs],
        "ends": [
            {"entry": entry.id, "at": spelled(entry.at), "state": _ENDS[entry.action], "reason": entry.reason}
            for entry in ends
            if entry.at in excerpt.period
        ],
    }


def _from_exports(ends: list[Entry]) -> int:
    totals = (value_in(value_in(entry.details, "erased", dict), "exports", int) or 0 for entry in ends)
    return max(totals, default=0)


def failures_of(erasures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each time that one ended with its work undone."""
    return [
        {
            **end,
            **{name: erasure[name] for name in ("request", "reference", "state")},
            "ended_as": end["state"],
        }
        for erasure in erasures
        for end in erasure["ends"]
        if end["state"] != "succeeded"
    ]
