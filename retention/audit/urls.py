from django.urls import path

from retention.audit import api
from retention.audit.views import history, verification

app_name = "audit"
urlpatterns = [
    path("audit/", history.history, name="list"),
    path("audit/<int:number>/", history.entry, name="entry"),
    path("audit/export.csv", history.export, {"extension": "csv"}, name="csv"),
    path("audit/export.jsonl", history.export, {"extension": "jsonl"}, name="jsonl"),
    path("audit/story/", history.thread, name="thread"),
    path("audit/verification/", verification.proof, name="proof"),
    path("audit/verification/start/", verification.verify, name="verify"),
    path("audit/checkpoints/", verification.checkpoints, name="checkpoints"),
    path("audit/checkpoints/<name>", verification.checkpoint, name="checkpoint"),
]
api_urlpatterns = [
    path("audit/", api.EntryList.as_view(), name="audit"),
    path("audit/export.csv", api.CsvExport.as_view(), name="audit-csv"),
    path("audit/export.jsonl", api.JsonLinesExport.as_view(), name="audit-jsonl"),
]
