from django.urls import path

from retention.runs.api import pacing, runs

urlpatterns = [
    path("runs/", runs.RunList.as_view(), name="runs"),
    path("runs/<int:pk>/", runs.RunDetail.as_view(), name="run"),
    path("runs/<int:pk>/batches/", runs.BatchList.as_view(), name="run_batches"),
    path("runs/<int:pk>/pause/", runs.Pause.as_view(), name="run_pause"),
    path("runs/<int:pk>/resume/", runs.Resume.as_view(), name="run_resume"),
    path("runs/<int:pk>/cancel/", runs.Cancel.as_view(), name="run_cancel"),
    path("runs/<int:pk>/ignore-window/", runs.IgnoreWindow.as_view(), name="run_ignore_window"),
    path("pacing/", pacing.PacingView.as_view(), name="pacing"),
    path("pacing/signals/", pacing.Signals.as_view(), name="pacing_signals"),
]
