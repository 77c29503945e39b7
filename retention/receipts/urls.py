from django.urls import path

from retention.receipts import api, views

app_name = "receipts"
urlpatterns = [
    path("runs/<int:run_id>/receipt/", views.receipt_page, name="detail"),
    path("runs/<int:run_id>/receipt/<int:edition>/", views.receipt_page, name="edition"),
    path("runs/<int:run_id>/receipt/<int:edition>.json", views.receipt_file, name="file"),
]
api_urlpatterns = [
    path("runs/<int:run_id>/receipt/", api.ReceiptView.as_view(), name="receipt"),
]
