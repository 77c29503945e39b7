from django.urls import path

from retention.audit.pages import history, proof, thread

app_name = "audit"
urlpatterns = [
    path("audit/", history.history, name="list"),
    path("audit/<int:number>/", history.entry, name="entry"),
    path("audit/export.csv", history.export, {"extension": "csv"}, name="csv"),
    path("audit/export.jsonl", history.export, {"extension": "jsonl"}, name="jsonl"),
    path("audit/story/", thread.thread, name="thread"),
    path("audit/verification/", proof.proof, name="proof"),
    path("audit/verification/start/", proof.verify, name="verify"),
    path("audit/checkpoints/", proof.checkpoints, name="checkpoints"),
    path("audit/checkpoints/<name>", proof.checkpoint, name="checkpoint"),
]
