from django.urls import path

from retention.dashboard.api import monitoring as api_monitoring
from retention.dashboard.pages import overview as pages_overview
from retention.dashboard.pages import store as pages_store

app_name = "dashboard"
urlpatterns = [
    path("", pages_overview.overview, name="overview"),
    path("figures/", pages_overview.await_figures, name="figures"),
    path("store/", pages_store.store_page, name="store"),
    path("store/checks/", pages_store.store_checks, name="store_checks"),
]
plain_urlpatterns = [
    path("healthz", api_monitoring.healthz, name="healthz"),
    path("readyz", api_monitoring.readyz, name="readyz"),
    path("metrics", api_monitoring.metrics, name="metrics"),
]
