from django.urls import path, register_converter
from django.urls.converters import StringConverter

from retention.causes import api
from retention.causes.fingerprint import ID_LENGTH
from retention.causes.views import cause, listing


class CauseId(StringConverter):
    regex = f"[0-9a-f]{{{ID_LENGTH}}}"


register_converter(CauseId, "cause")

app_name = "causes"
urlpatterns = [
    path("dlq/causes/", listing.every_cause, name="list"),
    path("dlq/causes/table/", listing.table, name="table"),
    path("dlq/causes/mark/", cause.mark, name="mark"),
    path("dlq/causes/<cause:pk>/", cause.detail, name="detail"),
    path("dlq/causes/<cause:pk>/jobs/", cause.jobs, name="jobs"),
    path("dlq/causes/<cause:pk>/messages/", cause.samples, name="samples"),
    path("dlq/causes/<cause:pk>/reveal/", cause.reveal, name="reveal"),
    path("dlq/causes/<cause:pk>/notes/", cause.note, name="note"),
    path("dlq/causes/<cause:pk>/notes/<int:note_id>/remove/", cause.unnote, name="remove_note"),
]
api_urlpatterns = [
    path("dlq/causes/", api.Causes.as_view(), name="causes"),
    path("dlq/causes/<cause:pk>/", api.OneCause.as_view(), name="cause"),
    path("dlq/causes/<cause:pk>/mark/", api.Marking.as_view(), name="cause_mark"),
    path("dlq/causes/<cause:pk>/notes/", api.Notes.as_view(), name="cause_notes"),
    path("dlq/causes/<cause:pk>/notes/<int:note_id>/", api.OneNote.as_view(), name="cause_note"),
    path("dlq/causes/<cause:pk>/messages/", api.Samples.as_view(), name="cause_samples"),
    path("dlq/causes/<cause:pk>/reveal/", api.Reveal.as_view(), name="cause_reveal"),
]
