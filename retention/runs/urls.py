from django.urls import path

from retention.runs.api import pacing as api_pacing
from retention.runs.api import runs as api_runs
from retention.runs.views import controls, pacing, runs

app_name = "runs"
urlpatterns = [
    path("runs/", runs.run_list, name="list"),
    path("runs/<int:run_id>/", runs.detail, name="detail"),
    path("runs/<int:run_id>/progress/", runs.progress, name="progress"),
    path("runs/<int:run_id>/skipped/<str:reason>/", runs.skipped, name="skipped"),
    path("runs/<int:run_id>/pause/", controls.pause, name="pause"),
    path("runs/<int:run_id>/resume/", controls.resume, name="resume"),
    path("runs/<int:run_id>/cancel/", controls.cancel, name="cancel"),
    path("runs/<int:run_id>/ignore-window/", controls.window, {"ignore": True}, name="ignore_window"),
    path("runs/<int:run_id>/keep-window/", controls.window, {"ignore": False}, name="keep_window"),
    path("pacing/", pacing.pacing, name="pacing"),
    path("pacing/change/", pacing.change, name="pacing_change"),
    path("pacing/signals/", pacing.signals, name="pacing_signals"),
]
api_urlpatterns = [
    path("runs/", api_runs.RunList.as_view(), name="runs"),
    path("runs/<int:pk>/", api_runs.RunDetail.as_view(), name="run"),
    path("runs/<int:pk>/batches/", api_runs.BatchList.as_view(), name="run_batches"),
    path("runs/<int:pk>/pause/", api_runs.Pause.as_view(), name="run_pause"),
    path("runs/<int:pk>/resume/", api_runs.Resume.as_view(), name="run_resume"),
    path("runs/<int:pk>/cancel/", api_runs.Cancel.as_view(), name="run_cancel"),
    path("runs/<int:pk>/ignore-window/", api_runs.IgnoreWindow.as_view(), name="run_ignore_window"),
    path("pacing/", api_pacing.PacingView.as_view(), name="pacing"),
    path("pacing/signals/", api_pacing.Signals.as_view(), name="pacing_signals"),
]
