from django.urls import path

from retention.dashboard import monitoring, views

app_name = "dashboard"
urlpatterns = [
    path("", views.overview, name="overview"),
    path("figures/", views.await_figures, name="figures"),
    path("store/", views.store_page, name="store"),
    path("store/checks/", views.store_checks, name="store_checks"),
]
plain_urlpatterns = [
    path("healthz", monitoring.healthz, name="healthz"),
    path("readyz", monitoring.readyz, name="readyz"),
    path("metrics", monitoring.metrics, name="metrics"),
]
