from django.urls import include, path

from retention.purges.pages import dlq, job, new_purge, restore

app_name = "purges"
urlpatterns = [
    path("dlq/", dlq.dlq, name="dlq"),
    path("dlq/purge/", new_purge.new_purge, name="new"),
    path("jobs/<str:table>/", job.job, name="job"),
    path("runs/<int:run_id>/restore/", restore.restore, name="restore"),
    path("", include("retention.purges.pages.proof_urls")),
]
