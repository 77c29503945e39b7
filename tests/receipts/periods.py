"""Asking for a period report as an auditor does."""

from datetime import timedelta

from django.utils import timezone

from retention.keys.signing import verify
from tests.support.people import api_of, browser_of

DAY = timedelta(days=1)


def query(after=None, before=None):
    now = timezone.now()
    return {"after": (after or now - DAY).isoformat(), "before": (before or now + DAY).isoformat()}


def fetch(auditor, *period, path="period/"):
    api = api_of(auditor)
    response = api.get(f"/api/v1/reports/{path}", query(*period))
    assert response.status_code == 200, response.content
    return response


def report_of(auditor, *period):
    return verify(fetch(auditor, *period).json())


def page_text(auditor, *period):
    response = browser_of(auditor).get("/reports/period/", query(*period))
    assert response.status_code == 200
    return response.text
