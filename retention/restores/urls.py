from django.urls import path

from retention.restores import api, views

app_name = "restores"
urlpatterns = [
    path("runs/<int:run_id>/restore/", views.restore, name="new"),
    path("runs/<int:run_id>/restore/preview/", views.preview, name="preview"),
]
api_urlpatterns = [
    path("runs/<int:pk>/restore/", api.Restore.as_view(), name="run_restore"),
    path("runs/<int:pk>/restore/preview/", api.RestorePreview.as_view(), name="run_restore_preview"),
]
