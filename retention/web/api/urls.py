from django.urls import path

from retention.web.api import requests
from retention.web.api.description import Description

urlpatterns = [
    path("requests/", requests.RequestList.as_view(), name="requests"),
    path("requests/<int:pk>/", requests.RequestDetail.as_view(), name="request"),
    path("requests/<int:pk>/approve/", requests.Approve.as_view(), name="request_approve"),
    path("requests/<int:pk>/reject/", requests.Reject.as_view(), name="request_reject"),
    path("requests/<int:pk>/cancel/", requests.Cancel.as_view(), name="request_cancel"),
    path("requests/<int:pk>/comments/", requests.Comments.as_view(), name="request_comments"),
    path("schema/", Description.as_view(), name="schema"),
]
