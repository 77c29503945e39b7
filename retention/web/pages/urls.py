from django.urls import path

from retention.web.pages.preferences import preferences

app_name = "web"
urlpatterns = [path("preferences/", preferences, name="preferences")]
