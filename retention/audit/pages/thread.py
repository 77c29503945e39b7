"""One story from its beginning, such as a purge from its request to its receipt."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.host import Event
from retention.accounts.models import Role
from retention.audit.models import Entry, Outcome
from retention.audit.pages.history import cursor_of
from retention.audit.pages.links import lines_of, number_in
from retention.policies.audit_actions import REQUEST_ACTIONS
from retention.receipts.models import Receipt
from retention.runs.audit_actions import END_ACTIONS
from retention.web.access import requires
from retention.web.paging import page_url

PAGE_SIZE = 200
_OPEN, _GRANT = REQUEST_ACTIONS[Event.OPEN].code, REQUEST_ACTIONS[Event.GRANT].code
_ENDS = [action.code for action in END_ACTIONS.values()]


@require_safe
@requires(Role.AUDITOR)
def thread(request: HttpRequest) -> HttpResponse:
    subject, cursor = request.GET.get("subject", ""), cursor_of(request)
    story = Entry.objects.filter(Q(subject=subject) | Q(thread=subject)).order_by("id")
    entries = list(story.filter(id__gt=cursor or 0)[: PAGE_SIZE + 1]) if subject else []
    if not entries:
        raise Http404
    lines = lines_of(entries[:PAGE_SIZE])
    context = {
        "title": _title(subject),
        "subject": subject,
        "lines": lines,
        "warnings": list(dict.fromkeys(warning for line in lines for warning in line.warnings)),
        "next_url": page_url(request, cursor=lines[-1].entry.id) if len(entries) > PAGE_SIZE else "",
        "first_url": page_url(request) if cursor else "",
        **_summary(story),
    }
    return render(request, "audit/thread.html", context)


def _title(subject: str) -> str:
    if number := number_in(subject, "request"):
        return _("The story of request %(number)d") % {"number": number}
    if number := number_in(subject, "run"):
        return _("The story of run %(number)d") % {"number": number}
    return _("The story of %(subject)s") % {"subject": subject}


def _summary(story: QuerySet[Entry]) -> dict[str, Any]:
    """Taken from the entries, which are what the chain vouches for."""
    milestones = story.filter(action__in=[_OPEN, _GRANT, *_ENDS]).exclude(outcome=Outcome.REFUSED)
    latest: dict[str, Entry] = {}
    ends: dict[int, Entry] = {}
    for entry in milestones:
        latest[entry.action] = entry
        if run := number_in(entry.subject, "run"):
            ends[run] = entry
    with_receipt = Receipt.objects.filter(run__in=ends, edition=1).values_list("run", flat=True)
    return {
        "opened": latest.get(_OPEN),
        "granted": latest.get(_GRANT),
        "ends": list(ends.values()),
        "receipts": [(run, reverse("receipts:detail", args=[run])) for run in with_receipt],
    }
