"""Searching the history, and reading one entry."""

import json
from itertools import groupby

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.audit.actions import ACTIONS
from retention.audit.downloads import document_of, download
from retention.audit.forms import FilterForm, PagingForm
from retention.audit.models import Entry
from retention.audit.pages.links import lines_of
from retention.audit.search import Page, Query, search
from retention.audit.verifications import findings_of, latest_result
from retention.audit.walk import fits_its_hash
from retention.web.access import actor_of, requires
from retention.web.forms import MomentInput
from retention.web.paging import page_url

PAGE_SIZE = 50


class SearchForm(FilterForm):
    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        codes = sorted({*ACTIONS, data.get("action", "")} - {""})
        groups = groupby(codes, key=lambda code: code.partition(".")[0])
        choices = [(name, [(code, code) for code in group]) for name, group in groups]
        self.fields["action"].widget = forms.Select(choices=[("", _("Any")), *choices])
        self.fields["q"].widget = forms.SearchInput({"placeholder": _("Whole words")})
        self.fields["subject"].widget.attrs["placeholder"] = "request:5"
        self.fields["after"].widget, self.fields["before"].widget = MomentInput(), MomentInput()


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
