"""A kind of request that only follows its terms, so that the pages are tested apart from any feature."""

from pathlib import Path

import pytest

from approvals import kinds, services
from approvals.errors import Conflict


class Sample(kinds.Kind):
    name = "sample"
    label = "Sample"
    template = "sample_terms.html"

    def __init__(self):
        self.carried_out = []
        self.stale = False
        self.is_ready = True

    def title(self, request):
        return request.terms.get("title", f"Sample {request.pk}")

    def carry_out(self, request, actor):
        self.carried_out.append(request.pk)

    def check_still_holds(self, request):
        if self.stale:
            raise Conflict("The policy has changed since.", "stale_request")

    def check_ready(self, request):
        if not self.is_ready:
            raise Conflict("A run is still going.", "still_running")

    def barred(self, request):
        return set(request.terms.get("barred", ()))

    def warnings(self, request):
        return request.terms.get("warnings", [])

    def destroys(self, request):
        return request.terms.get("destroys", False)

    def approve_label(self, request):
        return "Approve purge of 12,408 jobs"

    def confirmation(self, request):
        return request.terms.get("confirmation", "")

    def copy_url(self, request):
        return f"/preferences/?copy={request.pk}"

    def page_context(self, request):
        return {"rows": 12408}


@pytest.fixture
def kind(monkeypatch, settings):
    [engine] = settings.TEMPLATES
    settings.TEMPLATES = [{**engine, "DIRS": [*engine["DIRS"], Path(__file__).parent]}]
    monkeypatch.setitem(kinds._KINDS, "sample", sample := Sample())
    return sample


@pytest.fixture
def ask(kind, operator, approver):
    def open_one(by=operator, reason="Fixed upstream", preparing=False, **terms):
        return services.open_request(by, kind="sample", terms=terms, reason=reason, preparing=preparing)

    return open_one
