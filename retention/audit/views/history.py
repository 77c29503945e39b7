"""Searching the history, reading one entry, and following one story from its beginning."""

import json
import re
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.exceptions import BadRequest
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from approvals.host import Event
from retention.accounts.models import Role
from retention.audit.actions import ACTIONS, END_ACTIONS, REQUEST_ACTIONS
from retention.audit.downloads import document_of, download
from retention.audit.forms import FilterForm, PagingForm
from retention.audit.lines import Line
from retention.audit.models import Entry, Outcome
from retention.audit.reading import fits_its_hash
from retention.audit.search import Page, Query, search
from retention.audit.verifications import findings_of, latest_result
from retention.policies.models import Policy
from retention.receipts.models import Receipt
from retention.web.access import actor_of, requires
from retention.web.paging import page_url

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

PAGE_SIZE = 50

STORY_PAGE_SIZE = 200
_OPEN, _GRANT = REQUEST_ACTIONS[Event.OPEN].code, REQUEST_ACTIONS[Event.GRANT].code
_ENDS = [action.code for action in END_ACTIONS.values()]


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


class SearchForm(FilterForm):
    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        codes = sorted({*ACTIONS, data.get("action", "")} - {""})
        groups = groupby(codes, key=lambda code: code.partition(".")[0])
        choices = [(name, [(code, code) for code in group]) for name, group in groups]
        self.fields["action"].widget = forms.Select(choices=[("", _("Any")), *choices])
        self.fields["q"].widget = forms.SearchInput({"placeholder": _("Whole words")})
        self.fields["subject"].widget.attrs["placeholder"] = "request:5"


@require_safe
@requires(Role.AUDITOR)
def history(request: HttpRequest) -> HttpResponse:
    form, cursor = SearchForm(request.GET), cursor_of(request)
    page = search(form.query, below=cursor, limit=PAGE_SIZE) if form.is_valid() else Page([])
    stopped_early = page.next is not None and len(page.entries) < PAGE_SIZE
    verification = latest_result()
    context = {
        "form": form,
        "lines": lines_of(page.entries),
        "filtered": form.is_valid() and form.query != Query(),
        "next_url": page_url(request, cursor=page.next) if page.next else "",
        "first_url": page_url(request) if cursor else "",
        "csv_url": f"{reverse('audit:csv')}?{request.GET.urlencode()}",
        "jsonl_url": f"{reverse('audit:jsonl')}?{request.GET.urlencode()}",
        "searched_to": Entry.objects.filter(id=page.next or 0).first() if stopped_early else None,
        "verification": verification,
        "findings": findings_of(verification) if verification else [],
    }
    return render(request, "audit/history.html", context, status=200 if form.is_valid() else 400)


@require_POST
@requires(Role.AUDITOR)
def export(request: HttpRequest, extension: str) -> HttpResponseBase:
    form = FilterForm(request.GET)
    if not form.is_valid():
        raise BadRequest
    return download(actor_of(request), query=form.query, extension=extension)


@require_safe
@requires(Role.AUDITOR)
def entry(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Entry, id=number)
    context = {
        "line": lines_of([found])[0],
        "entry": found,
        "fits": fits_its_hash(found),
        "document": json.dumps(document_of(found), indent=2, ensure_ascii=False, sort_keys=True),
        "older": Entry.objects.filter(id__lt=number).order_by("-id").values_list("id", flat=True).first(),
        "newer": Entry.objects.filter(id__gt=number).order_by("id").values_list("id", flat=True).first(),
    }
    return render(request, "audit/entry.html", context)


def cursor_of(request: HttpRequest) -> int | None:
    paging = PagingForm(request.GET)
    if "cursor" in paging.errors:
        raise BadRequest
    return paging.cleaned_data["cursor"]


@require_safe
@requires(Role.AUDITOR)
def thread(request: HttpRequest) -> HttpResponse:
    subject, cursor = request.GET.get("subject", ""), cursor_of(request)
    story = Entry.objects.filter(Q(subject=subject) | Q(thread=subject)).order_by("id")
    entries = list(story.filter(id__gt=cursor or 0)[: STORY_PAGE_SIZE + 1]) if subject else []
    if not entries:
        raise Http404
    lines = lines_of(entries[:STORY_PAGE_SIZE])
    context = {
        "title": _title(subject),
        "subject": subject,
        "lines": lines,
        "warnings": list(dict.fromkeys(warning for line in lines for warning in line.warnings)),
        "next_url": page_url(request, cursor=lines[-1].entry.id) if len(entries) > STORY_PAGE_SIZE else "",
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
