from django.urls import URLPattern

app_name = "purges"
urlpatterns: list[URLPattern] = []
