"""Searching the history, reading one entry, and following one story from its beginning."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.exceptions import BadRequest
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.audit.actions import ACTIONS, CLEAR_STRAY
from retention.audit.chain import document_of
from retention.audit.downloads import download
from retention.audit.forms import FilterForm, PagingForm
from retention.audit.lines import ERASURE_ENDS, Line, lines_of
from retention.audit.models import Entry, Outcome
from retention.audit.provenance import ENDS, GRANT, OPEN, QUEUE, number_in, value_in
from retention.audit.reading import read
from retention.audit.search import Page, Query, search
from retention.audit.verifications import findings_of, latest_result
from retention.audit.wording import GROUPS, OTHER_GROUP, action_name, actor_name
from retention.receipts.models import Receipt
from retention.web.access import actor_of, requires
from retention.web.paging import page_url

_PAGES = {
    "audit": "audit:proof",
    "cause": "causes:detail",
    "erasure": "erasures:detail",
    "export": "exports:detail",
    "hold": "holds:detail",
    "pacing": "runs:pacing",
    "policy": "policies:detail",
    "request": "requests:detail",
    "run": "runs:detail",
    "safeguards": "safeguards:detail",
    "store": "dashboard:store",
}

PAGE_SIZE = 50
STORY_PAGE_SIZE = 200


def url_of(name: str, *args: object) -> str:
    try:
        return reverse(name, args=args)
    except NoReverseMatch:
        return ""


def history_url(**filters: str) -> str:
    return f"{reverse('audit:list')}?{urlencode(filters)}"


def _linked(entries: list[Entry]) -> list[Line]:
    """A subject with no page of its own leads to its history."""
    return [
        replace(line, subject_url=_page_of(line) or history_url(subject=line.entry.subject))
        for line in lines_of(entries)
    ]


def _page_of(line: Line) -> str:
    entry = line.entry
    if entry.outcome == Outcome.REFUSED or entry.action == CLEAR_STRAY.code or line.is_altered:
        return ""  # its subject may never have existed
    kind, _, key = entry.subject.partition(":")
    if kind == "job":
        return (
            trace := url_of("jobs:trace")
        ) and f"{trace}?{urlencode({'job_id': key.partition(':')[2] or key})}"
    if kind not in _PAGES:
        return ""
    return url_of(_PAGES[kind], key) if key else url_of(_PAGES[kind])


class SearchForm(FilterForm):
    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        groups = defaultdict(list)
        for code in dict.fromkeys([*ACTIONS, *filter(None, [data.get("action")])]):
            groups[str(GROUPS.get(code.partition(".")[0], OTHER_GROUP))].append((code, action_name(code)))
        action: Any = self.fields["action"]
        # The field's own choices only name its chip: any code may be searched for.
        action.choices = [("", _("Any")), *sorted(groups.items())]
        action.widget = forms.Select(choices=action.choices)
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
        "lines": _linked(page.entries),
        "filtered": form.is_valid() and form.query != Query(),
        "next_url": page_url(request, cursor=page.next) if page.next else "",
        "first_url": page_url(request) if cursor else "",
        "csv_url": f"{reverse('audit:csv')}?{request.GET.urlencode()}",
        "jsonl_url": f"{reverse('audit:jsonl')}?{request.GET.urlencode()}",
        "searched_to": _entry(page.next or 0) if stopped_early else None,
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
    if (found := _entry(number)) is None:
        raise Http404
    context = {
        "line": _linked([found])[0],
        "entry": found,
        "action": action_name(found.action),
        "actor": actor_name(found.actor),
        "document": json.dumps(document_of(found), indent=2, ensure_ascii=False, sort_keys=True),
        "older": Entry.objects.filter(id__lt=number).order_by("-id").values_list("id", flat=True).first(),
        "newer": Entry.objects.filter(id__gt=number).order_by("id").values_list("id", flat=True).first(),
    }
    return render(request, "audit/entry.html", context)


def _entry(number: int) -> Entry | None:
    return next(iter(read(Entry.objects.filter(id=number))), None)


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
    entries = read(story.filter(id__gt=cursor or 0)[: STORY_PAGE_SIZE + 1]) if subject else []
    if not entries:
        raise Http404
    lines = _linked(entries[:STORY_PAGE_SIZE])
    context = {
        "title": _title(subject),
        "subject": subject,
        "lines": lines,
        "warnings": list(dict.fromkeys(warning for line in lines for warning in line.warnings)),
        "next_url": page_url(request, cursor=lines[-1].entry.id) if len(entries) > STORY_PAGE_SIZE else "",
        "first_url": page_url(request) if cursor else "",
        **_summary(story, lines),
    }
    return render(request, "audit/thread.html", context)


def _title(subject: str) -> str:
    if number := number_in(subject, "request"):
        return _("The story of request %(number)d") % {"number": number}
    if number := number_in(subject, "run"):
        return _("The story of run %(number)d") % {"number": number}
    return _("The story of %(subject)s") % {"subject": subject}


def _summary(story: QuerySet[Entry], shown: list[Line]) -> dict[str, Any]:
    """Taken from the entries, which are what the chain vouches for."""
    entries = story.filter(action__in=[OPEN, GRANT, QUEUE, *ENDS, *ERASURE_ENDS]).exclude(
        outcome=Outcome.REFUSED
    )
    milestones = lines_of(read(entries))
    ends = {
        number_in(line.entry.subject, "run") or 0: line for line in milestones if line.entry.action in ENDS
    }
    # A cleanup's story begins with its run, which rests on the request for its policy.
    first = milestones[0] if milestones else None
    granted = next((line for line in milestones if line.entry.action in (GRANT, QUEUE)), None)
    erasure_end = next((line for line in reversed(milestones) if line.entry.action in ERASURE_ENDS), None)
    with_receipt = Receipt.objects.filter(run__in=ends, edition=1).values_list("run", flat=True)
    return {
        "asked": first and _step(first, OPEN, actor_name(first.provenance.requested_by)),
        "agreed": granted and _step(granted, GRANT, ", ".join(granted.provenance.approved_by)),
        "rows_approved": granted and _count(granted, "row_count"),
        "ends": [_count(line, "restored") or _count(line, "deleted") for line in ends.values()],
        "from_exports": erasure_end and _count(erasure_end, "exports", within="erased"),
        "is_doubtful": any(line.is_doubtful for line in (*milestones, *shown)),
        "receipts": [(run, reverse("receipts:detail", args=[run])) for run in with_receipt],
    }


def _step(line: Line, action: str, names: str) -> dict[str, Any]:
    at = next((source.at for source in line.provenance.sources if source.action == action), None)
    return {"names": names, "at": at, "is_doubtful": line.is_doubtful}


def _count(line: Line, name: str, within: str = "") -> dict[str, Any] | None:
    details = line.entry.details
    rows = value_in(value_in(details, within, dict) if within else details, name, int)
    return (
        None
        if rows is None
        else {"name": name, "rows": rows, "at": line.entry.at, "is_altered": line.is_altered}
    )
