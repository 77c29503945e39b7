from django.urls import path

from retention.exports import api, views
from retention.exports.downloads import Form

app_name = "exports"
urlpatterns = [
    path("exports/", views.export_list, name="list"),
    path("exports/<int:run_id>/", views.export_detail, name="detail"),
    path("exports/<int:run_id>/rows/", views.download, {"form": Form.ROWS}, name="rows"),
    path("exports/<int:run_id>/files/", views.download, {"form": Form.FILES}, name="files"),
    path("exports/<int:run_id>/verify/", views.verify, name="verify"),
    path("exports/<int:run_id>/verifying/", views.verification_progress, name="verifying"),
    path("exports/<int:run_id>/delete/", views.ask_removal, name="delete"),
]
api_urlpatterns = [
    path("exports/", api.ExportList.as_view(), name="exports"),
    path("exports/<int:run_id>/", api.ExportDetail.as_view(), name="export"),
    path("exports/<int:run_id>/files/", api.ExportFileList.as_view(), name="export-files"),
    path("exports/<int:run_id>/rows.jsonl.gz", api.RowsDownload.as_view(), name="export-rows"),
    path("exports/<int:run_id>/files.tar", api.FilesDownload.as_view(), name="export-tar"),
    path("exports/<int:run_id>/verify/", api.ExportVerification.as_view(), name="export-verify"),
    path("exports/<int:run_id>/delete/", api.ExportDeletion.as_view(), name="export-delete"),
]
