"""The product's routes, plus a page that uses every component with awkward data, and views that fail."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from django import forms
from django.http import HttpResponse
from django.template import engines
from django.urls import path
from django.utils import timezone

from approvals.errors import Conflict, Forbidden
from retention.config import urls
from retention.config.urls import handler400, handler403, handler404, handler500  # noqa: F401
from retention.store.errors import StoreNotConfigured, StoreUnavailable
from retention.store.filters import Filter
from retention.web import charts
from retention.web.forms import MomentField
from retention.web.regions import render_region

LONG_NAME = "eu-west." + "a-very-long-queue-name" * 11 + ".last"
MARKUP = '<script>alert("x")</script> & <b>bold</b>'
SECRET = "marker-that-must-not-leak"
FAILURES = {
    "forbidden": lambda: Forbidden(f"Not you. {MARKUP}", "missing_role"),
    "conflict": lambda: Conflict("Not now.", "expired"),
    "down": lambda: StoreUnavailable("The job store does not answer."),
    "unset": lambda: StoreNotConfigured("RETENTION_STORE_URL is not set."),
    "crash": lambda: RuntimeError(SECRET),
}
START = datetime(2026, 3, 1, tzinfo=UTC)


class FilterForm(forms.Form):
    queue = forms.MultipleChoiceField(required=False, widget=forms.MultipleHiddenInput)
    text = forms.CharField(required=False)
    reason = forms.ChoiceField(required=False, choices=[("", "Any"), ("7", "Timeout")])
    after = MomentField(required=False)

    def clean(self):
        self.errors.pop("queue", None)


class SampleForm(forms.Form):
    keep = forms.IntegerField(help_text="In days.")
    queue = forms.CharField(required=False)
    table = forms.ChoiceField(choices=[("a", "Archive"), ("d", "DLQ")], widget=forms.RadioSelect)
    enabled = forms.BooleanField(required=False, help_text="A disabled policy still shields its queue.")
    reason = forms.CharField(widget=forms.Textarea({"rows": 2}))


def _render(request, source, context):
    return HttpResponse(engines["django"].from_string(source).render(context, request))


def gallery(request):
    days = [START + timedelta(days=day) for day in range(30)]
    counts = [(day * 37) % 90 * 40 + (9000 if day == 20 else 0) for day in range(31)]
    context = {
        "long_name": LONG_NAME,
        "markup": MARKUP,
        "then": timezone.now() - timedelta(hours=3),
        "queues": ["mail", LONG_NAME, MARKUP, *(f"queue-{n}" for n in range(197))],
        "filters": FilterForm(request.GET),
        "form": SampleForm({"keep": "soon", "table": "a", "reason": MARKUP}),
        "stored": Filter(("mail", LONG_NAME), (), tuple(map(str, range(900))), (7, 42), START).as_json(),
        "before": {"keep": "90d", "enabled": False, "queue": "mail"},
        "after": {"keep": "30d", "enabled": True, "queue": "mail", "note": MARKUP},
        "ages": charts.histogram(
            "Rows by age",
            days,
            counts,
            cutoff=days[9],
            expired=counts[:10] + [0] * 21,
            link=lambda start, end: f"?after={start:%Y-%m-%d}" if start else "",
        ),
        "growth": charts.lines(
            "Growth", days, charts.Series("Added", counts[1:]), charts.Series("Deleted", counts[:0:-1])
        ),
    }
    return _render(request, Path(__file__).with_name("gallery.html").read_text(), context)


def batches(request):
    chart = charts.batch_times("Batch times", [40 + n * 7 % 23 for n in range(60)])
    return render_region(request, "components/chart.html", {"chart": chart, "short": True}, title="Batches")


def polling(request):
    source = """{% extends "base.html" %}{% load ui %}{% block content %}
        {% region url every=1 id="watched" %}Not yet{% endregion %}{% endblock %}"""
    return _render(request, source, {"url": request.GET["url"]})


def last_poll(request):
    return render_region(request, "components/copyable.html", {"text": "Finished"}, stop=True)


def fail(request, how):
    raise FAILURES[how]()


urlpatterns = [
    path("gallery/", gallery),
    path("gallery/batches/", batches),
    path("gallery/polling/", polling),
    path("gallery/last-poll/", last_poll),
    path("fail/<how>/", fail),
    path("api/fail/<how>/", fail),
    *urls.urlpatterns,
]
