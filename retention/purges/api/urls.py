from django.urls import include, path

from retention.purges.api import dlq, jobs, purges, restores

urlpatterns = [
    path("purges/", purges.Purges.as_view(), name="purges"),
    path("dlq/", dlq.DlqRows.as_view(), name="dlq"),
    path("dlq/groups/", dlq.DlqGroups.as_view(), name="dlq_groups"),
    path("jobs/<str:table>/", jobs.JobDetail.as_view(), name="job"),
    path("jobs/<str:table>/reveal/", jobs.Reveal.as_view(), name="job_reveal"),
    path("runs/<int:pk>/restore/", restores.Restore.as_view(), name="run_restore"),
    path("runs/<int:pk>/restore/preview/", restores.RestorePreview.as_view(), name="run_restore_preview"),
    path("", include("retention.purges.api.proof_urls")),
]
