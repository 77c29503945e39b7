from django.urls import path

from retention.runs.pages import controls, detail, listing, pacing, skipped

app_name = "runs"
urlpatterns = [
    path("runs/", listing.run_list, name="list"),
    path("runs/<int:run_id>/", detail.detail, name="detail"),
    path("runs/<int:run_id>/progress/", detail.progress, name="progress"),
    path("runs/<int:run_id>/skipped/<str:reason>/", skipped.skipped, name="skipped"),
    path("runs/<int:run_id>/pause/", controls.pause, name="pause"),
    path("runs/<int:run_id>/resume/", controls.resume, name="resume"),
    path("runs/<int:run_id>/cancel/", controls.cancel, name="cancel"),
    path("runs/<int:run_id>/ignore-window/", controls.window, {"ignore": True}, name="ignore_window"),
    path("runs/<int:run_id>/keep-window/", controls.window, {"ignore": False}, name="keep_window"),
    path("pacing/", pacing.pacing, name="pacing"),
    path("pacing/change/", pacing.change, name="pacing_change"),
    path("pacing/signals/", pacing.signals, name="pacing_signals"),
]
