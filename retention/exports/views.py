"""The pages of exports."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, QuerySet, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.exports import downloads, leftovers, lifetime, removal, verification
from retention.exports.downloads import Download
from retention.exports.models import Export, ExportFile, Leftover, UnknownFile
from retention.exports.writing import kept_export
from retention.runs.erased_copies import erased_from, replacements_behind
from retention.runs.models import Run
from retention.safeguards.models import Safeguards
from retention.web.access import actor_of, requires
from retention.web.forms import errors_on, status_of
from retention.web.paging import keyset_page
from retention.web.regions import is_htmx, reload_page, render_region
from retention.web.shown import shows

_MOST_LISTED = 20


class RemovalForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("The approver reads this, and the audit history keeps it."),
        widget=forms.Textarea({"rows": 3}),
    )


@require_safe
def export_list(request: HttpRequest) -> HttpResponse:
    removed = request.GET.get("show") == "removed"
    page = keyset_page(request, Export.objects.filter(removed_at__isnull=not removed))
    runs, safeguards = Run.objects.in_bulk([export.run_id for export in page]), Safeguards.current()
    totals = lifetime.with_totals().filter(pk__in=[export.pk for export in page]).order_by("-pk")
    kept_files = ExportFile.objects.filter(discarded_at=None, export__removed_at=None)
    damaged = Export.objects.filter(removed_at=None).exclude(problem="")
    context = {
        "removed": removed,
        "page": page,
        "rows": [(each, runs.get(each.run_id), removal.kept_until(each, safeguards)) for each in totals],
        "now": timezone.now(),
        "keep_days": safeguards.export_keep_days,
        "kept": kept_files.aggregate(
            exports=Count("export", distinct=True),
            rows=Sum("row_count", default=0),
            size=Sum("size", default=0),
        ),
        "damaged": damaged.order_by("pk")[:_MOST_LISTED],
        "damaged_count": damaged.count(),
        "leftovers": _grouped(leftovers.worth_a_warning()),
        "runs_left_over": set(
            leftovers.worth_a_warning().filter(run_id__in=runs).values_list("run_id", flat=True).distinct()
        ),
        "unknown_files": UnknownFile.objects.order_by("name")[:_MOST_LISTED],
        "unknown_count": UnknownFile.objects.count(),
    }
    return render(request, "exports/list.html", context)


@require_safe
def export_detail(request: HttpRequest, run_id: int) -> HttpResponse:
    export = lifetime.with_totals().get(run_id=run_id)
    run, roles = Run.objects.get(pk=run_id), roles_of(actor_of(request).user)
    files = keyset_page(request, export.kept_files(), _MOST_LISTED)
    replaced = replacements_behind(export.files.filter(pk__in=[file.pk for file in files]))
    context: dict[str, Any] = {
        "export": export,
        "run": run,
        "files": files,
        "rows": [(file, replaced.get(file, [])) for file in files],
        "erased": erased_from(run),
        "has_receipt": run.receipts.exists(),
        "restores": run.restores.order_by("pk"),
        "kept_until": removal.kept_until(export),
        "leftovers": _grouped(leftovers.worth_a_warning().filter(run_id=run_id)),
        "encrypted": not export.kept_files().filter(encryption_key="").exists(),
    }
    if not export.removed_at:
        context |= {
            "overdue": context["kept_until"] <= timezone.now(),
            "obstacle": lifetime.obstacle_to_removal(export),
            "removal_request": lifetime.open_removal_request(run_id),
            "problems": export.kept_files()
            .exclude(problem="")
            .values_list("problem", flat=True)[:_MOST_LISTED],
            "may_download": Role.PAYLOAD_READER in roles,
            "may_operate": Role.OPERATOR in roles,
            "may_verify": bool(roles & set(verification.VERIFYING_ROLES)),
        }
    return render(request, "exports/detail.html", context)


def _grouped(files: QuerySet[Leftover]) -> list[dict[str, Any]]:
    """By their way out."""
    groups = []
    for only_versions in (False, True):
        alike = files.filter(only_versions=only_versions)
        if listed := list(alike.order_by("-tried_at")[:_MOST_LISTED]):
            wording = leftovers.explain(only_versions=only_versions)
            groups.append({"wording": wording, "files": listed, "count": alike.count()})
    return groups


@requires(Role.PAYLOAD_READER)
@require_POST
def download(request: HttpRequest, run_id: int, form: downloads.Form) -> HttpResponseBase:
    return export_response(downloads.download_export(actor_of(request), run_id, form=form))


@requires(*verification.VERIFYING_ROLES)
@require_POST
def verify(request: HttpRequest, run_id: int) -> HttpResponse:
    export = verification.queue_verification(actor_of(request), run_id)
    return redirect(export)


@require_safe
def verification_progress(request: HttpRequest, run_id: int) -> HttpResponse:
    export = Export.objects.get(run_id=run_id)
    if export.removed_at or not export.verifying_since:
        return reload_page() if is_htmx(request) else redirect(export)
    files = export.kept_files()
    context = {"done": files.filter(verified_at__gt=export.verifying_since).count(), "total": files.count()}
    return render_region(request, "exports/verifying.html", context, title=_("Verification"))


def _what_is_lost(request: HttpRequest, run_id: int) -> dict[str, Any]:
    return {_("Rows"): lifetime.removal_terms(kept_export(run_id)).row_count}


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_what_is_lost)
def ask_removal(request: HttpRequest, run_id: int) -> HttpResponse:
    form = RemovalForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_on(form):
            asked = lifetime.request_removal(actor_of(request), run_id, reason=form.cleaned_data["reason"])
            messages.success(request, _("The export stays until another person approves this request."))
            return redirect(asked)
    export = kept_export(run_id)
    context = {
        "form": form,
        "terms": lifetime.removal_terms(export),
        "export_url": reverse("exports:detail", args=[run_id]),
    }
    return render(request, "exports/ask_removal.html", context, status=status_of(form))


def export_response(download: Download) -> StreamingHttpResponse:
    response = StreamingHttpResponse(download.chunks, content_type=download.content_type)
    response["Content-Disposition"] = content_disposition_header(True, download.name) or ""
    # Or nginx would spool the payloads to its own disk.
    response["X-Accel-Buffering"] = "no"
    if download.size is not None:
        response["Content-Length"] = download.size
    add_never_cache_headers(response)
    return response
