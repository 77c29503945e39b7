from django.urls import path

from retention.erasures import api
from retention.erasures.views import cases, certificate, rows

app_name = "erasures"
urlpatterns = [
    path("erasures/", cases.erasure_list, name="list"),
    path("erasures/new/", cases.new, name="new"),
    path("erasures/<int:pk>/", cases.detail, name="detail"),
    path("erasures/<int:pk>/progress/", cases.progress, name="progress"),
    path("erasures/<int:pk>/resume/", cases.resume, name="resume"),
    path("erasures/<int:pk>/cancel/", cases.cancel, name="cancel"),
    path("erasures/<int:pk>/dismiss/", cases.dismiss, name="dismiss"),
    path("erasures/<int:pk>/rows/", rows.rows, name="rows"),
    path("erasures/<int:pk>/rows/reveal/", rows.reveal, name="reveal"),
    path("erasures/<int:pk>/rows/again/", rows.again, name="again"),
    path("erasures/<int:pk>/certificate/", certificate.page, name="certificate"),
    path("erasures/<int:pk>/certificate/<int:edition>/", certificate.page, name="edition"),
    path("erasures/<int:pk>/certificate/<int:edition>.json", certificate.file, name="file"),
]
api_urlpatterns = [
    path("erasures/", api.ErasureList.as_view(), name="erasures"),
    path("erasures/<int:pk>/", api.ErasureDetail.as_view(), name="erasure"),
    path("erasures/<int:pk>/matches/", api.ErasureMatches.as_view(), name="erasure_matches"),
    path("erasures/<int:pk>/certificate/", api.ErasureCertificate.as_view(), name="erasure_certificate"),
    path("erasures/<int:pk>/reveal/", api.ErasureReveal.as_view(), name="erasure_reveal"),
    path("erasures/<int:pk>/resume/", api.ErasureResume.as_view(), name="erasure_resume"),
    path("erasures/<int:pk>/cancel/", api.ErasureCancel.as_view(), name="erasure_cancel"),
    path("erasures/<int:pk>/dismiss/", api.ErasureDismiss.as_view(), name="erasure_dismiss"),
]
