from django.urls import path

from retention.holds import api, views

app_name = "holds"
urlpatterns = [
    path("holds/", views.hold_list, name="list"),
    path("holds/new/", views.new_hold, name="new"),
    path("holds/<int:pk>/", views.hold_detail, name="detail"),
    path("holds/<int:pk>/effect/", views.hold_effect, name="effect"),
    path("holds/<int:pk>/rows/", views.hold_rows, name="rows"),
    path("holds/<int:pk>/ids.txt", views.hold_ids, name="ids"),
    path("holds/<int:pk>/release/", views.release, name="release"),
]
api_urlpatterns = [
    path("holds/", api.HoldList.as_view(), name="holds"),
    path("holds/preview/", api.HoldPreview.as_view(), name="hold_preview"),
    path("holds/<int:pk>/", api.HoldDetail.as_view(), name="hold"),
    path("holds/<int:pk>/ids/", api.HoldIds.as_view(), name="hold_ids"),
    path("holds/<int:pk>/release/", api.HoldRelease.as_view(), name="hold_release"),
]
