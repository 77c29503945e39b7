from django.urls import path

from retention.requests import api, views

app_name = "requests"
urlpatterns = [
    path("requests/", views.inbox, name="inbox"),
    path("requests/<int:pk>/", views.detail, name="detail"),
    path("requests/<int:pk>/prepared/", views.prepared, name="prepared"),
    path("requests/<int:pk>/progress/", views.progress, name="progress"),
    path("requests/<int:pk>/approve/", views.approve, name="approve"),
    path("requests/<int:pk>/reject/", views.reject, name="reject"),
    path("requests/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("requests/<int:pk>/comment/", views.comment, name="comment"),
]
api_urlpatterns = [
    path("requests/", api.RequestList.as_view(), name="requests"),
    path("requests/<int:pk>/", api.RequestDetail.as_view(), name="request"),
    path("requests/<int:pk>/approve/", api.Approve.as_view(), name="request_approve"),
    path("requests/<int:pk>/reject/", api.Reject.as_view(), name="request_reject"),
    path("requests/<int:pk>/cancel/", api.Cancel.as_view(), name="request_cancel"),
    path("requests/<int:pk>/comments/", api.Comments.as_view(), name="request_comments"),
]
