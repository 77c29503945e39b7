from django.urls import include, path

from retention.purges.pages import dlq, job, new_purge, restore

app_name = "purges"
urlpatterns = [
    path("dlq/", dlq.dlq, name="dlq"),
    path("dlq/rows/", dlq.rows, name="dlq_rows"),
    path("dlq/summary/", dlq.summary, name="dlq_summary"),
    path("dlq/groups/", dlq.groups, name="dlq_groups"),
    path("dlq/purge/", new_purge.new_purge, name="new"),
    path("dlq/purge/preview/", new_purge.preview, name="new_preview"),
    path("jobs/<str:table>/", job.job, name="job"),
    path("jobs/<str:table>/reveal/", job.reveal, name="job_reveal"),
    path("runs/<int:run_id>/restore/", restore.restore, name="restore"),
    path("runs/<int:run_id>/restore/preview/", restore.preview, name="restore_preview"),
    path("", include("retention.purges.pages.proof_urls")),
]
