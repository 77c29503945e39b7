"""The rules and roles as they stood, and every change to them, found by replaying their entries.

Terms are passed on as they were recorded, so a new field of a policy or a hold needs nothing here.
"""

import re
from datetime import datetime
from typing import Any

from retention.audit import actions
from retention.audit.models import Entry
from retention.audit.provenance import ENDS, number_in, value_in
from retention.core.actors import WORKER
from retention.receipts.period.excerpt import Excerpt
from retention.receipts.period.periods import spelled
from retention.receipts.period.runs import people_of
from retention.runs.engine.commit import HOLD_PERIOD
from retention.safeguards.models import Safeguards
from retention.safeguards.services import values_of

_POLICIES = [actions.CREATE_POLICY, actions.CHANGE_POLICY, actions.RENEW_POLICY, actions.DELETE_POLICY]
_SAFEGUARDS = [actions.CHANGE_SAFEGUARDS, actions.CONFIRM_SAFEGUARDS]
_HOLDS = [actions.PLACE_HOLD, actions.RELEASE_HOLD]
_ACCOUNTS = [
    actions.CREATE,
    actions.ACCEPT,
    actions.GRANT,
    actions.REVOKE,
    actions.DEACTIVATE,
    actions.REACTIVATE,
]
# These set no rule, but bear on what the rules protect.
_OTHERS = [
    actions.HOLD_LAPSED,
    actions.LAPSE_WAIVER,
    actions.REMOVE_EXPORT,
    actions.PIN_STORE,
    actions.ROTATE_KEYS,
    actions.ACCEPT_CONSOLE,
]
_RESTORED_BY = re.compile(r"Restored by run (\d{1,18}):")
# A report is handed on, and has no need of anyone's address.
_LEFT_OUT = ("email",)


def at_start(excerpt: Excerpt) -> dict[str, Any]:
    def earlier(kinds: list[actions.Action]) -> list[Entry]:
        return [entry for entry in excerpt.until_the_end(kinds) if entry.at < excerpt.period.after]

    return {
        "policies": _policies(earlier([*_POLICIES, actions.LAPSE_WAIVER]), excerpt),
        "safeguards": _safeguards(earlier(_SAFEGUARDS)),
        "holds": _holds(earlier(_HOLDS), excerpt),
    }


def changes(excerpt: Excerpt) -> list[dict[str, Any]]:
    entries = excerpt.during([*_POLICIES, *_SAFEGUARDS, *_HOLDS, *_ACCOUNTS, *_OTHERS])
    people, ends = _people(entries, excerpt), _ends_of_holds(entries, excerpt)
    return [
        {
            "entry": entry.id,
            "at": spelled(entry.at),
            "action": entry.action,
            "subject": entry.subject,
            "label": entry.subject_label,
            **people[entry.id],
            "before": _values(entry.before),
            "after": _values(entry.after),
            "reason": entry.reason,
            "ends_by": spelled(ends[entry.id]) if entry.id in ends else None,
        }
        for entry in entries
    ]


def roles(excerpt: Excerpt) -> list[dict[str, Any]]:
    """Each stretch for which an active account held a role, if it reaches into the period."""
    accounts: dict[str, dict[str, Any]] = {}
    held: dict[str, dict[str, dict[str, Any]]] = {}
    tenures = []
    for entry in excerpt.until_the_end(_ACCOUNTS):
        account = accounts.setdefault(entry.subject, {"active": True, "roles": []})
        account |= _values(entry.after) or {}
        now = account["roles"] if account["active"] else []
        had = held.setdefault(entry.subject, {})
        for role in set(had).difference(now):
            ended = had.pop(role)
            if entry.at > excerpt.period.after:
                tenures.append({**ended, "until": spelled(entry.at)})
        for role in now:
            began = {"account": entry.subject_label, "role": role, "since": spelled(entry.at), "until": None}
            had.setdefault(role, began)
    tenures += [tenure for had in held.values() for tenure in had.values()]
    return sorted(tenures, key=lambda tenure: (tenure["account"].casefold(), tenure["role"], tenure["since"]))


def _policies(entries: list[Entry], excerpt: Excerpt) -> list[dict[str, Any]]:
    # A renewal may restate no terms.
    latest = {e.subject: e for e in entries if e.after or e.action == actions.DELETE_POLICY.code}
    standing = [entry for entry in latest.values() if entry.after]
    people, lapsed = _people(standing, excerpt), _with_lapsed_waiver(entries)
    return [
        {
            "policy": number_in(entry.subject, "policy"),
            **_standing(entry),
            **people[entry.id],
            "waiver_lapsed": entry.subject in lapsed,
        }
        for entry in standing
    ]


def _with_lapsed_waiver(entries: list[Entry]) -> set[str]:
    """A waiver stays lapsed until it is approved again or taken out, whatever else is edited."""
    lapsed = set()
    for entry in entries:
        is_approved = "waive_minimum" in (value_in(entry.details, "warnings", list) or [])
        if entry.action == actions.LAPSE_WAIVER.code:
            lapsed.add(entry.subject)
        elif is_approved or not value_in(entry.after, "waive_minimum", bool):
            lapsed.discard(entry.subject)
    return lapsed


def _safeguards(entries: list[Entry]) -> dict[str, Any]:
    values = values_of(Safeguards())
    for entry in entries:
        values |= _values(entry.after) or {}
    return values


def _holds(entries: list[Entry], excerpt: Excerpt) -> list[dict[str, Any]]:
    latest = {entry.subject: entry for entry in entries}
    placed = [entry for entry in latest.values() if entry.action == actions.PLACE_HOLD.code]
    ends = _ends_of_holds(placed, excerpt)
    return [
        {
            "hold": number_in(entry.subject, "hold"),
            **_standing(entry),
            "requested_by": entry.actor,
            "ends_by": spelled(ends[entry.id]) if entry.id in ends else None,
        }
        for entry in placed
        if entry.id not in ends or ends[entry.id] > excerpt.period.after
    ]


def _ends_of_holds(entries: list[Entry], excerpt: Excerpt) -> dict[int, datetime]:
    """By the entry that placed it, when each hold that ends by itself does so.

    A person's says when. A restore's lapses some days after its last batch, which is no later than the
    run's next end.
    """
    restores = {
        entry: f"run:{match[1]}"
        for entry in entries
        if (entry.action, entry.actor) == (actions.PLACE_HOLD.code, WORKER.name)
        and (match := _RESTORED_BY.match(entry.reason))
    }
    stories = excerpt.about(restores.values(), [actions.RESUME_RUN, *actions.END_ACTIONS.values()])
    ends = {
        entry.id: datetime.fromisoformat(until)
        for entry in entries
        if entry.action == actions.PLACE_HOLD.code and (until := value_in(entry.after, "until", str))
    }
    for placed, run in restores.items():
        end = None
        for entry in stories[run]:
            if entry.id > placed.id and (end is None or entry.at < end):
                end = entry.at + HOLD_PERIOD if entry.action in ENDS else None
        if end:
            ends[placed.id] = end
    return ends


def _standing(entry: Entry) -> dict[str, Any]:
    return {
        "label": entry.subject_label,
        "terms": _values(entry.after),
        "since": spelled(entry.at),
        "entry": entry.id,
        "reason": entry.reason,
    }


def _people(entries: list[Entry], excerpt: Excerpt) -> dict[int, dict[str, Any]]:
    """Who acted asked for it, unless they only carried out a request."""
    provenance = excerpt.provenance(entries)
    return {
        entry.id: people_of(found) | ({} if found.request else {"requested_by": _asker(entry)})
        for entry in entries
        for found in [provenance[entry.id]]
    }


def _asker(entry: Entry) -> str:
    return value_in(entry.details, "inviter", str) or entry.actor


def _values(values: Any) -> dict[str, Any] | None:
    if not isinstance(values, dict):
        return None
    return {name: value for name, value in values.items() if name not in _LEFT_OUT}
