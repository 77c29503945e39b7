from django.urls import path

from retention.searches import api, views

app_name = "searches"
urlpatterns = [
    path("searches/", views.search_list, name="list"),
    path("searches/new/", views.start, name="start"),
    path("searches/<int:pk>/", views.detail, name="detail"),
    path("searches/<int:pk>/progress/", views.progress, name="progress"),
    path("searches/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("searches/<int:pk>/ids.txt", views.ids, name="ids"),
]
api_urlpatterns = [
    path("searches/", api.SearchList.as_view(), name="searches"),
    path("searches/<int:pk>/", api.SearchDetail.as_view(), name="search"),
    path("searches/<int:pk>/jobs/", api.SearchJobs.as_view(), name="search_jobs"),
    path("searches/<int:pk>/cancel/", api.SearchCancel.as_view(), name="search_cancel"),
]
