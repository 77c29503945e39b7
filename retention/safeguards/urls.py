from django.urls import path

from retention.safeguards import api, views

app_name = "safeguards"
urlpatterns = [
    path("safeguards/", views.safeguards_page, name="detail"),
    path("safeguards/edit/", views.edit_safeguards, name="edit"),
]
api_urlpatterns = [
    path("safeguards/", api.SafeguardsView.as_view(), name="safeguards"),
]
