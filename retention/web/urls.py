from django.urls import path

from retention.web.api.schema import Description
from retention.web.views import api_reference, preferences

app_name = "web"
urlpatterns = [
    path("preferences/", preferences, name="preferences"),
    path("api-reference/", api_reference, name="api"),
]
api_urlpatterns = [
    path("schema/", Description.as_view(), name="schema"),
]
