from django.urls import path

from retention.exports.downloads import Form
from retention.purges.pages import exports, receipts, trace

urlpatterns = [
    path("exports/", exports.export_list, name="exports"),
    path("exports/<int:run_id>/", exports.export_detail, name="export"),
    path("exports/<int:run_id>/rows/", exports.download, {"form": Form.ROWS}, name="export_rows"),
    path("exports/<int:run_id>/files/", exports.download, {"form": Form.FILES}, name="export_files"),
    path("exports/<int:run_id>/verify/", exports.verify, name="export_verify"),
    path("exports/<int:run_id>/verifying/", exports.verification_progress, name="export_verifying"),
    path("exports/<int:run_id>/delete/", exports.ask_removal, name="export_delete"),
    path("runs/<int:run_id>/receipt/", receipts.receipt_page, name="receipt"),
    path("runs/<int:run_id>/receipt/<int:edition>/", receipts.receipt_page, name="receipt_edition"),
    path("runs/<int:run_id>/receipt/<int:edition>.json", receipts.receipt_file, name="receipt_file"),
    path("trace/", trace.trace, name="trace"),
    path("trace/restore/<int:run_id>/", trace.restore_job, name="trace_restore"),
]
