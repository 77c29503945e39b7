from django.urls import path

from retention.purges.api import exports, receipts, trace

urlpatterns = [
    path("exports/", exports.ExportList.as_view(), name="exports"),
    path("exports/<int:run_id>/", exports.ExportDetail.as_view(), name="export"),
    path("exports/<int:run_id>/files/", exports.ExportFileList.as_view(), name="export-files"),
    path("exports/<int:run_id>/rows.jsonl.gz", exports.RowsDownload.as_view(), name="export-rows"),
    path("exports/<int:run_id>/files.tar", exports.FilesDownload.as_view(), name="export-tar"),
    path("exports/<int:run_id>/verify/", exports.ExportVerification.as_view(), name="export-verify"),
    path("exports/<int:run_id>/delete/", exports.ExportDeletion.as_view(), name="export-delete"),
    path("runs/<int:run_id>/receipt/", receipts.ReceiptView.as_view(), name="receipt"),
    path("trace/", trace.TraceView.as_view(), name="trace"),
]
