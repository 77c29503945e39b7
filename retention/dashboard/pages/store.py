"""Whether the job store is fit for the console, and how to fix what is not."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from retention.store.errors import StoreNotConfigured
from retention.store.fitness import examine_store
from retention.store.grants import grant_script
from retention.store.pin import pinned
from retention.store.rows import Level
from retention.web.regions import render_region

_LOOKS = {
    Level.OK: ("check", "good"),
    Level.WARNING: ("warning", "warning"),
    Level.ERROR: ("close", "failure"),
}


@require_safe
def store_page(request: HttpRequest) -> HttpResponse:
    try:
        grants = grant_script()
    except StoreNotConfigured:
        grants = ""  # the checks say what is wrong with the address
    context = {"is_set": bool(settings.RETENTION_STORE_URL), "pinned": pinned(), "grants": grants}
    return render(request, "dashboard/store.html", context)


@require_safe
def store_checks(request: HttpRequest) -> HttpResponse:
    fitness = examine_store()
    context = {
        "findings": [(finding, *_LOOKS[finding.level]) for finding in fitness.findings],
        "is_unusable": fitness.level == Level.ERROR,
        "identity": fitness.identity,
        "pinned": pinned(),
    }
    return render_region(request, "dashboard/store_checks.html", context, title=_("Job store"))
