from django.urls import path

from retention.web.pages.api_reference import api_reference
from retention.web.pages.preferences import preferences

app_name = "web"
urlpatterns = [
    path("preferences/", preferences, name="preferences"),
    path("api-reference/", api_reference, name="api"),
]
