"""The DLQ's causes, their marks and notes, and their messages."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from approvals.text import MAX_NOTE_LENGTH
from retention.accounts.models import Role
from retention.causes.listing import Listed, lag_now, list_causes, one_cause
from retention.causes.models import Mark, Note, RootCause
from retention.causes.samples import MOST_CHARACTERS, Sample
from retention.causes.services import add_note, mark_causes, read_samples, remove_note, reveal_samples
from retention.causes.summaries import Trend
from retention.core.serializers import StrictSerializer, TextOrNull
from retention.jobs.api.browser import DlqPageQuery, RowSerializer, StampField, selection_asked
from retention.jobs.services import COUNT_SECONDS
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of, reason_field

_MARKS = ", ".join(Mark.values)


class CauseSerializer(serializers.Serializer):
    id = serializers.CharField(source="record.pk")
    exception = serializers.CharField(
        source="record.exception", help_text="The failure reason's name, where the text names no exception."
    )
    frame = serializers.CharField(source="record.frame", allow_blank=True, help_text="Empty with no stack.")
    row_count = serializers.IntegerField()
    first_seen = StampField(source="summary.first_seen", allow_null=True, help_text="Of the rows counted.")
    last_seen = StampField(source="summary.last_seen", allow_null=True)
    trend = serializers.CharField(
        help_text=f"Of all its rows, whatever the filter: {', '.join(Trend.values)}"
    )
    queues = serializers.DictField(
        source="summary.queues", child=serializers.IntegerField(), default=dict, help_text="Rows by queue."
    )
    types = serializers.DictField(
        source="summary.types", child=serializers.IntegerField(), default=dict, help_text="Rows by type."
    )
    mark = TextOrNull(source="record.mark", help_text=_MARKS)
    marked_by = serializers.CharField(source="record.marked_by.username", allow_null=True)
    marked_at = serializers.DateTimeField(source="record.marked_at", allow_null=True)
    returned_at = serializers.DateTimeField(
        source="record.returned_at", allow_null=True, help_text="Its first failure since it was marked fixed."
    )
    note_count = serializers.IntegerField()


class CausePageSerializer(serializers.Serializer):
    results = CauseSerializer(many=True)
    next = serializers.URLField(allow_null=True)
    complete = serializers.BooleanField(help_text="False until the index has caught up with the DLQ.")
    unindexed = serializers.IntegerField(help_text="Rows of the whole DLQ that are still to be indexed.")


class CauseQuery(DlqPageQuery):
    cursor = serializers.RegexField(
        r"^[0-9]{1,18}\.[0-9a-f]+$", required=False, help_text="As given in `next`."
    )


def _place(cause: Listed) -> tuple[int, str]:
    return -cause.row_count, cause.record.pk


class Causes(APIView):
    @extend_schema(operation_id="causes_list", parameters=[CauseQuery], responses=CausePageSerializer)
    def get(self, request: Request) -> Response:
        """Why the DLQ's jobs failed, the largest cause first. It takes the DLQ's filters."""
        selection, query = selection_asked(request, Table.DLQ, CauseQuery)
        lag = lag_now(COUNT_SECONDS)
        causes, following = [] if lag.is_outdated else list_causes(selection.filter), None
        if "cursor" in query:
            rows, cause_id = query["cursor"].split(".")
            causes = [each for each in causes if _place(each) > (-int(rows), cause_id)]
        page = causes[: query["limit"]]
        if len(page) < len(causes):
            cursor = f"{page[-1].row_count}.{page[-1].record.pk}"
            following = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        answer = {
            "results": page,
            "next": following,
            "complete": lag.is_complete,
            "unindexed": lag.unindexed,
        }
        return Response(CausePageSerializer(answer).data)


class OneCause(APIView):
    @extend_schema(operation_id="causes_retrieve", responses=CauseSerializer)
    def get(self, request: Request, pk: str) -> Response:
        """One cause, even if it has no rows left."""
        query_of(request, StrictSerializer)
        return Response(CauseSerializer(one_cause(pk)).data)


class NewMarkSerializer(StrictSerializer):
    mark = serializers.CharField(allow_null=True, help_text=f"{_MARKS}, or null to clear it.")
    note = reason_field("Every viewer can read it.")


class Marking(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="causes_mark", request=NewMarkSerializer, responses=CauseSerializer)
    def post(self, request: Request, pk: str) -> Response:
        """Mark a cause, as an operator. If a fixed one fails again, the operators are told."""
        body = body_of(request, NewMarkSerializer)
        mark_causes(actor_of(request), [pk], mark=body["mark"] or "", note=body.get("note", ""))
        return Response(CauseSerializer(one_cause(pk)).data)


class NoteSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    author = serializers.CharField(source="author.username", allow_null=True)
    created_at = serializers.DateTimeField(source="at")
    text = serializers.CharField(allow_blank=True)
    sets_mark = serializers.BooleanField(help_text="Whether it records a change of the mark, to `mark`.")
    mark = TextOrNull(help_text=_MARKS)


class NewNoteSerializer(StrictSerializer):
    text = serializers.CharField(max_length=MAX_NOTE_LENGTH, help_text="Every viewer can read it.")


class Notes(GenericAPIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="causes_notes_list", responses=NoteSerializer(many=True))
    def get(self, request: Request, pk: str) -> Response:
        """A cause's notes and changes of mark, newest first."""
        query_of(request, StrictSerializer)
        notes = Note.objects.filter(cause=RootCause.objects.get(pk=pk)).select_related("author")
        return self.get_paginated_response(NoteSerializer(self.paginate_queryset(notes), many=True).data)

    @extend_schema(
        operation_id="causes_notes_create", request=NewNoteSerializer, responses={201: NoteSerializer}
    )
    def post(self, request: Request, pk: str) -> Response:
        """Leave a note, as an operator."""
        note = add_note(actor_of(request), pk, **body_of(request, NewNoteSerializer))
        return Response(NoteSerializer(note).data, 201)


class OneNote(APIView):
    required_roles = {"DELETE": (Role.OPERATOR,)}

    @extend_schema(operation_id="causes_notes_destroy", responses={204: None})
    def delete(self, request: Request, pk: str, note_id: int) -> Response:
        """Remove a note's text for good, as an operator."""
        remove_note(actor_of(request), pk, note_id)
        return Response(status=204)


class SampleSerializer(serializers.Serializer):
    job = RowSerializer(source="row")
    text = serializers.CharField(help_text=f"At most the first {MOST_CHARACTERS:,} characters of its error.")
    length = serializers.IntegerField(help_text="Of the whole text.")


class SampleListSerializer(serializers.Serializer):
    results = SampleSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Always null.")
    hidden = serializers.BooleanField(help_text="Whether the messages are withheld.")


def _samples_response(samples: list[Sample] | None) -> Response:
    answer: dict[str, Any] = {"results": samples or [], "next": None, "hidden": samples is None}
    return Response(SampleListSerializer(answer).data, headers={"Cache-Control": "no-store"})


class Samples(APIView):
    @extend_schema(operation_id="causes_messages", responses=SampleListSerializer)
    def get(self, request: Request, pk: str) -> Response:
        """A few of a cause's messages. They are hidden while `sensitive_payloads` is on."""
        query_of(request, StrictSerializer)
        return _samples_response(read_samples(actor_of(request), RootCause.objects.get(pk=pk).pk))


class Reveal(APIView):
    required_roles = {"POST": (Role.PAYLOAD_READER,)}

    @extend_schema(operation_id="causes_reveal", request=None, responses=SampleListSerializer)
    def post(self, request: Request, pk: str) -> Response:
        """A few of a cause's messages, for a payload reader. Each call is audited."""
        body_of(request, StrictSerializer)
        return _samples_response(reveal_samples(actor_of(request), pk))
