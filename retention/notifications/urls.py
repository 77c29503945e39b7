from django.urls import path

from retention.notifications.pages import outbox as pages_outbox

app_name = "notifications"
urlpatterns = [
    path("notifications/", pages_outbox.outbox, name="list"),
    path("notifications/test/", pages_outbox.send_test, name="test"),
    path("notifications/retry/", pages_outbox.retry, name="retry"),
]
