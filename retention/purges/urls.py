from django.urls import path

from retention.purges import api, views

app_name = "purges"
urlpatterns = [
    path("dlq/purge/", views.new_purge, name="new"),
    path("dlq/purge/preview/", views.preview, name="preview"),
]
api_urlpatterns = [
    path("purges/", api.Purges.as_view(), name="purges"),
]
