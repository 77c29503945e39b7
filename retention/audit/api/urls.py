from django.urls import path

from retention.audit.api import views

urlpatterns = [
    path("audit/", views.EntryList.as_view(), name="audit"),
    path("audit/export.csv", views.CsvExport.as_view(), name="audit-csv"),
    path("audit/export.jsonl", views.JsonLinesExport.as_view(), name="audit-jsonl"),
]
