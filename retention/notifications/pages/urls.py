from django.urls import path

from retention.notifications.pages import outbox

app_name = "notifications"
urlpatterns = [
    path("notifications/", outbox.outbox, name="list"),
    path("notifications/test/", outbox.send_test, name="test"),
    path("notifications/retry/", outbox.retry, name="retry"),
]
