"""The list of runs."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from retention.runs.models import Run, RunKind, RunState
from retention.runs.progress import total_of
from retention.store.tables import Table
from retention.web.paging import keyset_page

_ANY = ("", _("Any"))


class RunFilterForm(forms.Form):
    state = forms.ChoiceField(label=_("State"), choices=[_ANY, *RunState.choices], required=False)
    kind = forms.ChoiceField(label=_("Kind"), choices=[_ANY, *RunKind.choices], required=False)
    table = forms.ChoiceField(label=_("Table"), choices=[_ANY, *Table.choices], required=False)
    policy = forms.IntegerField(
        label=_("Policy"), min_value=1, max_value=2**63 - 1, required=False, widget=forms.HiddenInput
    )


@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    form = RunFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "runs/list.html", {"form": form}, status=400)
    chosen = {name: value for name, value in form.cleaned_data.items() if value}
    page = keyset_page(request, Run.objects.filter(**chosen).select_related("started_by"))
    rows = [(run, total_of(run), sum(run.skips.values())) for run in page]
    context = {"form": form, "page": page, "rows": rows, "filtered": bool(chosen or page.first_url)}
    return render(request, "runs/list.html", context)
