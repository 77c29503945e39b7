from django.urls import path

from retention.receipts import api
from retention.receipts.views import receipt, report

app_name = "receipts"
urlpatterns = [
    path("runs/<int:run_id>/receipt/", receipt.receipt_page, name="detail"),
    path("runs/<int:run_id>/receipt/<int:edition>/", receipt.receipt_page, name="edition"),
    path("runs/<int:run_id>/receipt/<int:edition>.json", receipt.receipt_file, name="file"),
    path("reports/period/", report.page, name="report"),
    path("reports/period.json", report.file, {"extension": "json"}, name="report_json"),
    path("reports/period.csv", report.file, {"extension": "csv"}, name="report_csv"),
]
api_urlpatterns = [
    path("runs/<int:run_id>/receipt/", api.ReceiptView.as_view(), name="receipt"),
    path("reports/period/", api.PeriodReportView.as_view(), name="report"),
    path("reports/period.csv", api.PeriodCsvView.as_view(), name="report-csv"),
]
