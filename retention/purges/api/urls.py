from django.urls import include, path

urlpatterns = [
    path("", include("retention.purges.api.proof_urls")),
]
