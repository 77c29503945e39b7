from django.urls import include, path

_FEATURES = ("dashboard", "purges", "runs", "policies", "accounts", "notifications", "audit", "web")

urlpatterns = [
    path("requests/", include("approvals.urls")),
    *(path("", include(f"retention.{feature}.pages.urls")) for feature in _FEATURES),
    path("", include("retention.accounts.pages.sign_in_urls")),
    path("", include("retention.dashboard.api.monitoring_urls")),
    path(
        "api/v1/",
        include(
            (
                [
                    path("", include(f"retention.{feature}.api.urls"))
                    for feature in ("purges", "runs", "policies", "accounts", "audit", "web")
                ],
                "api",
            )
        ),
    ),
]

handler400 = "retention.web.error_pages.bad_request"
handler403 = "retention.web.error_pages.forbidden"
handler404 = "retention.web.error_pages.not_found"
handler500 = "retention.web.error_pages.server_error"
