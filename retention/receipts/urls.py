from django.urls import path

from retention.receipts import api
from retention.receipts.views import receipt

app_name = "receipts"
urlpatterns = [
    path("runs/<int:run_id>/receipt/", receipt.receipt_page, name="detail"),
    path("runs/<int:run_id>/receipt/<int:edition>/", receipt.receipt_page, name="edition"),
    path("runs/<int:run_id>/receipt/<int:edition>.json", receipt.receipt_file, name="file"),
]
api_urlpatterns = [
    path("runs/<int:run_id>/receipt/", api.ReceiptView.as_view(), name="receipt"),
]
