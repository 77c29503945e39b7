from django.urls import path

from retention.audit.api import views as api_views
from retention.audit.pages import history as pages_history
from retention.audit.pages import proof as pages_proof
from retention.audit.pages import thread as pages_thread

app_name = "audit"
urlpatterns = [
    path("audit/", pages_history.history, name="list"),
    path("audit/<int:number>/", pages_history.entry, name="entry"),
    path("audit/export.csv", pages_history.export, {"extension": "csv"}, name="csv"),
    path("audit/export.jsonl", pages_history.export, {"extension": "jsonl"}, name="jsonl"),
    path("audit/story/", pages_thread.thread, name="thread"),
    path("audit/verification/", pages_proof.proof, name="proof"),
    path("audit/verification/start/", pages_proof.verify, name="verify"),
    path("audit/checkpoints/", pages_proof.checkpoints, name="checkpoints"),
    path("audit/checkpoints/<name>", pages_proof.checkpoint, name="checkpoint"),
]
api_urlpatterns = [
    path("audit/", api_views.EntryList.as_view(), name="audit"),
    path("audit/export.csv", api_views.CsvExport.as_view(), name="audit-csv"),
    path("audit/export.jsonl", api_views.JsonLinesExport.as_view(), name="audit-jsonl"),
]
