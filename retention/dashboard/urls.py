from django.urls import path

from retention.dashboard import api, monitoring, views

app_name = "dashboard"
urlpatterns = [
    path("", views.overview, name="overview"),
    path("figures/", views.await_figures, name="figures"),
    path("store/", views.store_page, name="store"),
    path("store/checks/", views.store_checks, name="store_checks"),
    path("budgets/<str:table>/", views.budget, name="budget"),
]
api_urlpatterns = [
    path("tables/", api.TableList.as_view(), name="tables"),
    path("tables/<str:table>/", api.TableDetail.as_view(), name="table"),
]
plain_urlpatterns = [
    path("healthz", monitoring.healthz, name="healthz"),
    path("readyz", monitoring.readyz, name="readyz"),
    path("metrics", monitoring.metrics, name="metrics"),
]
