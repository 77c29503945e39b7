from django.urls import path

from retention.runs.pages import detail, listing, pacing

app_name = "runs"
urlpatterns = [
    path("runs/", listing.run_list, name="list"),
    path("runs/<int:run_id>/", detail.detail, name="detail"),
    path("pacing/", pacing.pacing, name="pacing"),
]
