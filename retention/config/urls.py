"""Gathers each feature's `urls` module: its pages, its API, and routes whose names need no namespace."""

from django.urls import include, path

from retention.accounts import urls as accounts
from retention.audit import urls as audit
from retention.causes import urls as causes
from retention.dashboard import urls as dashboard
from retention.erasures import urls as erasures
from retention.exports import urls as exports
from retention.holds import urls as holds
from retention.jobs import urls as jobs
from retention.notifications import urls as notifications
from retention.policies import urls as policies
from retention.policy_sets import urls as policy_sets
from retention.purges import urls as purges
from retention.receipts import urls as receipts
from retention.requests import urls as requests
from retention.restores import urls as restores
from retention.runs import urls as runs
from retention.safeguards import urls as safeguards
from retention.searches import urls as searches
from retention.web import urls as web

_FEATURES = (
    dashboard,
    requests,
    jobs,
    causes,
    searches,
    purges,
    restores,
    erasures,
    exports,
    receipts,
    runs,
    policies,
    policy_sets,
    safeguards,
    holds,
    accounts,
    notifications,
    audit,
    web,
)
_API = [route for feature in _FEATURES for route in getattr(feature, "api_urlpatterns", ())]

urlpatterns = [
    *(path("", include(feature)) for feature in _FEATURES),
    *accounts.plain_urlpatterns,
    *dashboard.plain_urlpatterns,
    path("api/v1/", include((_API, "api"))),
]

handler400 = "retention.web.error_pages.bad_request"
handler403 = "retention.web.error_pages.forbidden"
handler404 = "retention.web.error_pages.not_found"
handler500 = "retention.web.error_pages.server_error"
