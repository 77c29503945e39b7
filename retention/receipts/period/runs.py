"""What runs did in the period.

The history has a run's totals so far each time it ends, and after each crash. A period counts what its own
entries add to the totals before them. So periods add up, however often a run ended and whatever it spanned.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from retention.audit.actions import END_ACTIONS, QUEUE_RUN, RESUME_RUN, SETTLE_RUN
from retention.audit.models import Entry, Outcome
from retention.audit.provenance import ENDS, Provenance, number_in, value_in
from retention.receipts.period.excerpt import Excerpt
from retention.receipts.period.periods import Period, spelled

UNFINISHED = "unfinished"
# A run that was silent all through the period is looked for among this many that began before it.
LOOKED_BACK = 1000

_STARTS = [QUEUE_RUN.code, RESUME_RUN.code]
_ACTIONS = [QUEUE_RUN, RESUME_RUN, SETTLE_RUN, *END_ACTIONS.values()]
_LABEL = re.compile(r"#\d+ \((\w+), (\w+)\)")  # the only place where every release names a run's table


@dataclass
class RunInPeriod:
    number: int
    kind: str
    table: str
    start: Entry | None  # None only in a damaged history
    latest: Entry  # before the period's end
    provenance: Provenance = field(default_factory=Provenance)
    state: str = UNFINISHED  # at the period's end
    earlier: Counter[str] = field(default_factory=Counter)  # rows counted before the period
    rows: Counter[str] = field(default_factory=Counter)
    steps: list[tuple[Entry, Counter[str]]] = field(default_factory=list)  # what each entry added to `rows`

    @property
    def terms(self) -> Any:
        return self.start.after if self.start else None

    @property
    def failures(self) -> list[Entry]:
        return [entry for entry, _added in self.steps if entry.outcome == Outcome.FAILED]

    def naming(self) -> dict[str, Any]:
        return {"run": self.number, "kind": self.kind, "table": self.table}

    def described(self) -> dict[str, Any]:
        return {
            **self.naming(),
            "state": self.state,
            "queued_at": spelled(self.start.at) if self.start else None,
            "not_before": value_in(self.terms, "not_before", str),
            "ended_at": None if self.state == UNFINISHED else spelled(self.latest.at),
            **people_of(self.provenance),
            "started_by": self.provenance.started_by or None,
            "reason": self.start.reason if self.start else "",
            "in_doubt": self.rows["in_doubt"],
        }

    def counted(self, name: str) -> dict[str, Any]:
        return {
            name: self.rows[name],
            f"{name}_earlier": self.earlier[name],
            "counted": [
                {"entry": entry.id, "at": spelled(entry.at), "rows": added[name]}
                for entry, added in self.steps
            ],
        }

    def as_deletion(self) -> dict[str, Any]:
        return {
            **self.described(),
            **self.counted("deleted"),
            "policy": value_in(self.terms, "policy", int),
            "queue": value_in(self.terms, "queue", str),
            "type": value_in(self.terms, "type", str),
            "failure_reason": value_in(self.terms, "failure_reason", int),
            "waivers": list(self.provenance.waivers),
            "copy": str(self.provenance.copy or "unknown"),
            "copy_kept_until": self._copy_kept_until(),
        }

    def _copy_kept_until(self) -> str | None:
        dates = (value_in(entry.details, "kept_until", str) for entry, _added in reversed(self.steps))
        return next(filter(None, dates), None)

    def as_restore(self) -> dict[str, Any]:
        return {
            **self.described(),
            **self.counted("restored"),
            "source": value_in(self.terms, "source", int),
            "already_present": self.rows["already_present"],
        }


def people_of(provenance: Provenance) -> dict[str, Any]:
    return {
        "request": provenance.request,
        "requested_by": provenance.requested_by or None,
        "approved_by": list(provenance.approved_by),
    }


def runs_in(excerpt: Excerpt) -> list[RunInPeriod]:
    """Every run that was under way at some time in the period, in the order in which they began."""
    subjects = {entry.subject for entry in excerpt.during(_ACTIONS)} | _under_way_at_the_start(excerpt)
    stories = excerpt.about(subjects, _ACTIONS).values()
    runs = [run for story in stories if (run := _follow(story, excerpt.period))]
    provenance = excerpt.provenance([run.latest for run in runs])
    for run in runs:
        run.provenance = provenance[run.latest.id]
    return sorted(runs, key=lambda run: run.number)


def _under_way_at_the_start(excerpt: Excerpt) -> set[str]:
    """Only says where to look: these runs' entries are then read and checked like any other."""
    starts = Entry.objects.filter(id__lte=excerpt.first, action=QUEUE_RUN.code).order_by("-id")
    floor = next(iter(starts.values_list("id", flat=True)[LOOKED_BACK - 1 : LOOKED_BACK]), 0)
    earlier = Entry.objects.filter(id__range=(floor, excerpt.last), at__lt=excerpt.period.after)
    marks = earlier.filter(action__in=[*_STARTS, *ENDS]).exclude(outcome=Outcome.REFUSED)
    latest = dict(marks.order_by("id").values_list("subject", "action"))
    return {subject for subject, action in latest.items() if action in _STARTS}


def _follow(story: list[Entry], period: Period) -> RunInPeriod | None:
    known = [entry for entry in story if entry.at < period.before]
    if not known or not (label := _LABEL.fullmatch(known[0].subject_label)):
        return None
    start = next((entry for entry in story if entry.action == QUEUE_RUN.code), None)
    run = RunInPeriod(number_in(known[0].subject, "run") or 0, label[1], label[2], start, known[-1])
    if (state := value_in(run.latest.details, "state", str)) in END_ACTIONS:
        run.state = state
    so_far: Counter[str] = Counter()
    for entry in story:
        if entry.action in _STARTS:
            continue
        totals = _totals_in(entry)
        added, so_far = totals - so_far, totals | so_far
        if entry.at in period:
            run.rows += added
            run.steps.append((entry, added))
        elif entry.at < period.after:
            run.earlier += added
    return run


def _totals_in(entry: Entry) -> Counter[str]:
    counts = {name: value_in(entry.details, name, int) for name in ("deleted", "restored", "already_present")}
    counts["in_doubt"] = value_in(value_in(entry.details, "skipped", dict), "in_doubt", int)
    return Counter({name: count for name, count in counts.items() if count})
