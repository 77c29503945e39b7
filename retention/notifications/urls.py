from django.urls import path

from retention.notifications import views

app_name = "notifications"
urlpatterns = [
    path("notifications/", views.outbox, name="list"),
    path("notifications/test/", views.send_test, name="test"),
    path("notifications/retry/", views.retry, name="retry"),
]
