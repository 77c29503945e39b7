"""Who asked for what an entry records, who agreed, and whether a copy was made, from the chain alone.

An entry's actor is only the last person to act: of an approved purge, its approver. The rest is in the
entries that came before it. Nothing later counts, so what is said of an entry never changes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from approvals.host import Event
from retention.audit import actions
from retention.audit.models import Entry, Outcome
from retention.audit.reading import read

OPEN, GRANT = (actions.REQUEST_ACTIONS[event].code for event in (Event.OPEN, Event.GRANT))
QUEUE = actions.QUEUE_RUN.code
ENDS = [action.code for action in actions.END_ACTIONS.values()]
_TOTALS = [*ENDS, actions.SETTLE_RUN.code]
_POLICY_EDITS = [
    action.code for action in (actions.CREATE_POLICY, actions.CHANGE_POLICY, actions.RENEW_POLICY)
]
_NUMBERED = re.compile(r"([a-z]+):([0-9]{1,18})")
_SUBJECTS_A_QUERY = 500  # SQL Server takes 2,100 parameters


class Copy(StrEnum):
    ALL = "all"
    PART = "part"  # only some rows needed one, or export was switched on while the run was under way
    NONE = "none"


@dataclass(frozen=True)
class Provenance:
    request: int | None = None  # of a cleanup, the request that approved its policy
    # With no request: who started the run, or who last set the policy of one that the schedule started.
    requested_by: str = ""
    approved_by: tuple[str, ...] = ()  # empty if no approval was needed, or none had been given yet
    started_by: str = ""  # of a run that did not begin with its approval
    waivers: tuple[str, ...] = ()
    # Of a run that deletes: what it is to export, and once it has totals, what it did export.
    copy: Copy | None = None
    sources: tuple[Entry, ...] = ()  # the entries that this was read from


def number_in(reference: str, kind: str) -> int | None:
    match = _NUMBERED.fullmatch(reference)
    return int(match[2]) if match and match[1] == kind else None


def value_in(values: Any, name: str, kind: type) -> Any:
    """None unless it is there and of that type, as in an entry that was tampered with it may not be."""
    value = values.get(name) if isinstance(values, dict) else None
    return value if type(value) is kind else None


def provenance_of(entries: Sequence[Entry]) -> dict[int, Provenance]:
    """By entry id, for each of them. Takes a few queries, however long the history is."""
    chain = _Chain()
    chain.load((entry.subject for entry in entries if _is_of_run(entry)), [QUEUE, *_TOTALS])
    starts = [start for entry in entries if (start := chain.start_of(entry))]
    chain.load((_policy_of(start) for start in starts), _POLICY_EDITS)
    if not all(map(_records_its_export, starts)):
        chain.load(["safeguards"], [actions.CHANGE_SAFEGUARDS.code])
    requests = {chain.request_of(entry) for entry in entries}
    chain.load((f"request:{number}" for number in requests if number), [OPEN, GRANT])
    return {entry.id: chain.provenance(entry) for entry in entries}


def _is_of_run(entry: Entry) -> bool:
    return entry.outcome != Outcome.REFUSED and number_in(entry.subject, "run") is not None


def _policy_of(start: Entry) -> str:
    return f"policy:{number}" if (number := value_in(start.after, "policy", int)) else ""


def _records_its_export(start: Entry) -> bool:
    """The first release wrote `request` only for a purge, and as `export` a policy's own switch."""
    return isinstance(start.after, dict) and {"request", "export"} <= set(start.after)


def _names(entry: Entry | None, name: str) -> tuple[str, ...]:
    return tuple(map(str, (entry and value_in(entry.details, name, list)) or ()))


class _Chain:
    def __init__(self) -> None:
        self._by_subject: dict[str, list[Entry]] = defaultdict(list)

    def load(self, subjects: Iterable[str], codes: list[str]) -> None:
        wanted = sorted(set(subjects) - {""})
        for first in range(0, len(wanted), _SUBJECTS_A_QUERY):
            some = wanted[first : first + _SUBJECTS_A_QUERY]
            found = Entry.objects.filter(subject__in=some, action__in=codes).exclude(outcome=Outcome.REFUSED)
            for entry in sorted(read(found), key=lambda entry: entry.id):
                self._by_subject[entry.subject].append(entry)

    def _until(self, entry: Entry, subject: str, codes: Sequence[str] = ()) -> list[Entry]:
        known = self._by_subject[subject]
        return [other for other in known if other.id <= entry.id and (not codes or other.action in codes)]

    def _last(self, entry: Entry, subject: str, *codes: str) -> Entry | None:
        return next(reversed(self._until(entry, subject, codes)), None)

    def start_of(self, entry: Entry) -> Entry | None:
        return self._last(entry, entry.subject, QUEUE) if _is_of_run(entry) else None

    def request_of(self, entry: Entry) -> int | None:
        if entry.outcome == Outcome.REFUSED:
            return None
        if start := self.start_of(entry):
            return self._request_of_run(start)
        if entry.subject.startswith("export:"):
            # Its thread is its run's, whose request did not ask for this.
            is_erasure = entry.action == actions.REPLACE_FILE.code
            return value_in(entry.details, "erasure" if is_erasure else "request", int)
        if entry.action == actions.PLACE_HOLD.code:
            return None  # a restore's hold is in the thread of the purge that it undoes
        return number_in(entry.thread, "request")

    def _request_of_run(self, start: Entry) -> int | None:
        if not isinstance(start.after, dict):
            return number_in(start.thread, "request")
        if "request" in start.after:
            return value_in(start.after, "request", int)
        edits = reversed(self._until(start, _policy_of(start)))
        return next(filter(None, (number_in(edit.thread, "request") for edit in edits)), None)

    def provenance(self, entry: Entry) -> Provenance:
        request = self.request_of(entry)
        opened, granted = (self._last(entry, f"request:{request}", code) for code in (OPEN, GRANT))
        found = Provenance(
            request=request,
            requested_by=opened.actor if opened else "",
            approved_by=_names(granted, "approvers"),
            waivers=_names(opened, "warnings"),
            sources=tuple(filter(None, (opened, granted))),
        )
        start = self.start_of(entry)
        return self._of_run(entry, start, found) if start else found

    def _of_run(self, entry: Entry, start: Entry, found: Provenance) -> Provenance:
        policy = _policy_of(start)
        is_scheduled = not found.request and start.actor.startswith("(")
        author = self._last(start, policy, *_POLICY_EDITS) if is_scheduled else None
        return replace(
            found,
            requested_by=found.requested_by or ("" if found.request else (author or start).actor),
            started_by=start.actor if policy or not found.request else "",
            # A policy's waiver may have lapsed since it was approved.
            waivers=_names(start, "warnings") or (() if policy else found.waivers),
            copy=None if value_in(start.after, "source", int) else self._copy(entry, start),
            sources=(
                *found.sources,
                *filter(None, (author, start, self._last(entry, entry.subject, *_TOTALS))),
            ),
        )

    def _copy(self, entry: Entry, start: Entry) -> Copy:
        totals = [total.details for total in self._until(entry, entry.subject, _TOTALS)]
        counts = [count for total in totals if (count := value_in(total, "exported", int)) is not None]
        if counts:
            in_doubt = value_in(value_in(totals[-1], "skipped", dict), "in_doubt", int) or 0
            if gone := (value_in(totals[-1], "deleted", int) or 0) + in_doubt:
                # The greatest, since a run can be cancelled after the journal of its batches was pruned.
                return Copy.ALL if max(counts) >= gone else Copy.PART if max(counts) else Copy.NONE
        if _records_its_export(start):
            return Copy.ALL if value_in(start.after, "export", bool) else Copy.NONE
        return self._copy_by_the_rules(entry, start)

    def _copy_by_the_rules(self, entry: Entry, start: Entry) -> Copy:
        """What the runner was bound to do, for a run whose entries do not say."""
        if value_in(start.after, "table", str) in (None, "dlq"):
            subject, switch = "safeguards", "export_required"
            earlier = (value_in(edit.after, switch, bool) for edit in reversed(self._until(start, subject)))
            required = next((value for value in earlier if value is not None), True)
            if required:
                return Copy.NONE if "skip_export" in _names(start, "warnings") else Copy.ALL
        else:
            subject, switch = _policy_of(start), "export"
            if value_in(start.after, switch, bool):
                return Copy.ALL
        end = self._last(entry, entry.subject, *_TOTALS) or entry
        meanwhile = [edit for edit in self._until(end, subject) if edit.id > start.id]
        return Copy.PART if any(value_in(edit.after, switch, bool) for edit in meanwhile) else Copy.NONE
