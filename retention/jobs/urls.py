from django.urls import path

from retention.jobs import api
from retention.jobs.views import dlq, job

app_name = "jobs"
urlpatterns = [
    path("dlq/", dlq.dlq, name="dlq"),
    path("dlq/rows/", dlq.rows, name="dlq_rows"),
    path("dlq/summary/", dlq.summary, name="dlq_summary"),
    path("dlq/groups/", dlq.groups, name="dlq_groups"),
    path("jobs/<str:table>/", job.job, name="job"),
    path("jobs/<str:table>/reveal/", job.reveal, name="job_reveal"),
    path("trace/", job.trace, name="trace"),
    path("trace/restore/<int:run_id>/", job.restore_job, name="restore"),
]
api_urlpatterns = [
    path("dlq/", api.DlqRows.as_view(), name="dlq"),
    path("dlq/groups/", api.DlqGroups.as_view(), name="dlq_groups"),
    path("jobs/<str:table>/", api.JobDetail.as_view(), name="job"),
    path("jobs/<str:table>/reveal/", api.Reveal.as_view(), name="job_reveal"),
    path("trace/", api.TraceView.as_view(), name="trace"),
]
