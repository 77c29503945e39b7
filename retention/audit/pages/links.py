"""Where a subject's name leads."""

import re
from urllib.parse import urlencode

from django.urls import NoReverseMatch, reverse

from retention.audit.models import Entry
from retention.audit.reading import Line
from retention.policies.models import Policy

_PAGES = {
    "audit": "audit:proof",
    "export": "exports:detail",
    "hold": "holds:detail",
    "pacing": "runs:pacing",
    "policy": "policies:detail",
    "request": "requests:detail",
    "run": "runs:detail",
    "safeguards": "safeguards:detail",
    "store": "dashboard:store",
}
_NUMBERED = re.compile(r"([a-z]+):([0-9]{1,18})")


def number_in(reference: str, kind: str) -> int | None:
    match = _NUMBERED.fullmatch(reference)
    return int(match[2]) if match and match[1] == kind else None


def url_of(name: str, *args: object) -> str:
    try:
        return reverse(name, args=args)
    except NoReverseMatch:
        return ""


def history_url(**filters: str) -> str:
    return f"{reverse('audit:list')}?{urlencode(filters)}"


def lines_of(entries: list[Entry]) -> list[Line]:
    """A subject with no page of its own, such as a deleted policy, leads to its history."""
    numbers = {number_in(entry.subject, "policy") or 0 for entry in entries}
    policies = set(Policy.objects.filter(pk__in=numbers).values_list("pk", flat=True))
    return [Line(entry, _page_of(entry, policies) or history_url(subject=entry.subject)) for entry in entries]


def _page_of(entry: Entry, policies: set[int]) -> str:
    kind, _, key = entry.subject.partition(":")
    if kind == "job":
        return (
            trace := url_of("jobs:trace")
        ) and f"{trace}?{urlencode({'job_id': key.partition(':')[2] or key})}"
    if kind not in _PAGES or (kind == "policy" and number_in(entry.subject, kind) not in policies):
        return ""
    return url_of(_PAGES[kind], key) if key else url_of(_PAGES[kind])
