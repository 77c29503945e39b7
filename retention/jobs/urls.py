from django.urls import URLPattern, path

from retention.jobs.api import browser as browser_api
from retention.jobs.api import job as job_api
from retention.jobs.api import trace as trace_api
from retention.jobs.views import browser, job
from retention.store.tables import Table


def _browsing(table: Table) -> list[URLPattern]:
    given = {"table": table}
    return [
        path(f"{table}/", browser.browse, given, name=f"{table}"),
        path(f"{table}/rows/", browser.rows, given, name=f"{table}_rows"),
        path(f"{table}/summary/", browser.summary, given, name=f"{table}_summary"),
        path(f"{table}/groups/", browser.groups, given, name=f"{table}_groups"),
        path(f"{table}/export.csv", browser.csv_file, given, name=f"{table}_csv"),
        path(f"{table}/ids.txt", browser.ids, given, name=f"{table}_ids"),
    ]


app_name = "jobs"
urlpatterns = [
    *_browsing(Table.DLQ),
    *_browsing(Table.ARCHIVE),
    path("jobs/<str:table>/", job.job, name="job"),
    path("jobs/<str:table>/reveal/", job.reveal, name="job_reveal"),
    path("trace/", job.trace, name="trace"),
    path("trace/restore/<int:run_id>/", job.restore_job, name="restore"),
]
api_urlpatterns = [
    path("dlq/", browser_api.DlqRows.as_view(), name="dlq"),
    path("dlq/groups/", browser_api.DlqGroups.as_view(), name="dlq_groups"),
    path("dlq/export.csv", browser_api.DlqCsv.as_view(), name="dlq_csv"),
    path("archive/export.csv", browser_api.ArchiveCsv.as_view(), name="archive_csv"),
    path("archive/", browser_api.ArchiveRows.as_view(), name="archive"),
    path("archive/groups/", browser_api.ArchiveGroups.as_view(), name="archive_groups"),
    path("jobs/<str:table>/", job_api.JobDetail.as_view(), name="job"),
    path("jobs/<str:table>/reveal/", job_api.Reveal.as_view(), name="job_reveal"),
    path("trace/", trace_api.TraceView.as_view(), name="trace"),
]
