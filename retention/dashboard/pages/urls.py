from django.urls import path

from retention.dashboard.pages import overview, store

app_name = "dashboard"
urlpatterns = [
    path("", overview.overview, name="overview"),
    path("figures/", overview.await_figures, name="figures"),
    path("store/", store.store_page, name="store"),
    path("store/checks/", store.store_checks, name="store_checks"),
]
