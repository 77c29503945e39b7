"""What the policies say of a purge's rows: which they would still keep, and how long copies must stay."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.core.cache import caches
from django.db.models import Count, Q
from django.utils.translation import ngettext

from approvals.canonical import digest_of
from approvals.models import Request, State
from retention.core.bulk import chunks
from retention.core.periods import longest
from retention.policies.conditions import Conditions
from retention.policies.previews import Tally
from retention.policies.rules import Rules
from retention.runs.models import FrozenRow
from retention.store.filters import Selection
from retention.store.interface import JobStore
from retention.store.rows import to_stamp
from retention.store.tables import Table

_CUTOFFS_AT_ONCE = 50  # each is a column of one query


def early_in_store(store: JobStore, selection: Selection, now: datetime) -> tuple[int, str | None]:
    """For the form: how many rows are younger than their policies, and the longest copy they are promised.

    Held rows are left out, as freezing leaves them. Those under no policy are not early.
    """
    rules = Rules.of(Table.DLQ)
    if not list(rules):
        return 0, None
    tally = Tally(store, selection, (cutoff for rule in rules if (cutoff := rule.cutoff(now))))
    fates = [(kind, rules.fate(kind)) for kind in tally.kinds if tally.rows_of(kind)]
    early = sum(
        tally.rows_of(kind) - tally.older_than(kind, fate.cutoff(now)) for kind, fate in fates if fate.rules
    )
    return early, longest(fate.export_keep for _kind, fate in fates)


def early_findings(request_id: int, rules: Rules, now: datetime) -> dict[str, Any]:
    return {"rows": _count_frozen(request_id, rules, now), "at": now.isoformat(), "rules": _digest(rules)}


def warnings(requests: Sequence[Request]) -> dict[int, str]:
    """A pending purge is counted again if the policies have changed, so that its approver sees today's."""
    counted = {each: found for each in requests if (found := each.findings.get("younger_than_policy"))}
    rules = Rules.of(Table.DLQ) if any(each.state == State.PENDING for each in counted) else None
    digest, said = rules and _digest(rules), {}
    for request, found in counted.items():
        rows = found["rows"]
        if rules and request.state == State.PENDING and found["rules"] != digest:
            count = partial(_count_frozen, request.pk, rules, datetime.fromisoformat(found["at"]))
            rows = caches["process"].get_or_set(f"early:{request.pk}:{found['at']}:{digest}", count, 3600)
        # One person can lower the count, by deleting the default policy, so the first one is still told.
        if rows < found["rows"]:
            said[request.pk] = _once_in_words(found["rows"])
        elif rows:
            said[request.pk] = _in_words(rows)
    return said


def _in_words(rows: int) -> str:
    return ngettext(
        "%(count)s job is younger than its policy keeps it",
        "%(count)s jobs are younger than their policies keep them",
        rows,
    ) % {"count": intcomma(rows)}


def _once_in_words(rows: int) -> str:
    return ngettext(
        "%(count)s job was younger than its policy kept it. The policies have changed since",
        "%(count)s jobs were younger than their policies kept them. The policies have changed since",
        rows,
    ) % {"count": intcomma(rows)}


def _count_frozen(request_id: int, rules: Rules, now: datetime) -> int:
    by_kind = FrozenRow.objects.filter(rowset__request=request_id).values_list("queue", "type", "reason")
    early = 0
    for cutoffs in chunks({rule.cutoff(now) for rule in rules}, _CUTOFFS_AT_ONCE):
        younger = {
            f"younger_{place}": Count("seq", filter=Q(at__gte=to_stamp(cutoff)) if cutoff else None)
            for place, cutoff in enumerate(cutoffs)
        }
        for queue, type, reason, *counts in by_kind.annotate(**younger).order_by():
            if (fate := rules.fate(Conditions(queue, type, reason))).rules:
                early += dict(zip(cutoffs, counts, strict=True)).get(fate.cutoff(now), 0)
    return early


def _digest(rules: Rules) -> str:
    return digest_of({"rules": sorted(f"{tuple(rule.conditions)} {rule.span}" for rule in rules)})
