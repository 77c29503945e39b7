"""Erasures. Only `reveal/` ever answers with a value: no error quotes one."""

import io
import json
from collections import UserString
from typing import IO, Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.decorators import method_decorator
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.services import expire_due
from retention.accounts.models import Role
from retention.core.serializers import ListQuery, Strict, StrictList, StrictSerializer, TextOrNull
from retention.erasures import outcome, reminders, services
from retention.erasures.certificates import certificate_of
from retention.erasures.matching import Wanted
from retention.erasures.models import Erasure, Match, Stage, Standing
from retention.filters.validation import MAX_ID_LENGTH, MAX_IDS
from retention.jobs.api.browser import RowSerializer
from retention.receipts.api import ReceiptQuery, ReceiptSerializer
from retention.requests.api import PlacesSerializer, RequestSerializer, request_response
from retention.runs.models import RunState
from retention.web.access import actor_of, check_route
from retention.web.api.parsing import ObjectParser, body_of, query_of, reason_field
from retention.web.paging import NewestFirst

_READERS = (Role.PAYLOAD_READER, Role.APPROVER)


class _FractionsAsWritten(ObjectParser):
    """As floats, 1234.50 and a number of 25 digits would each become another value."""

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        super().parse(io.BytesIO(body))
        return json.loads(body, parse_float=UserString)


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "number"}]})
class _TextOrNumber(Strict):
    types = (str, int, UserString)


class _Text(Strict, serializers.CharField):
    types = (str,)


class WantedSerializer(StrictSerializer):
    value = _TextOrNumber(help_text="It matches only whole, in any case. A number is taken as its text.")
    property = _Text(
        required=False, allow_blank=True, allow_null=True, help_text="Only as this JSON property's value."
    )


class _WantedList(StrictList):
    # An unknown field's name may be a value, so the usual message will not do.
    item_problem = _('Value %(number)d: write {"value": a text or a number}, and perhaps "property": a text.')


class _Ids(StrictList):
    item_problem = _("Item %(number)d is not a job id.")


class NewErasureSerializer(StrictSerializer):
    match = _WantedList(
        child=WantedSerializer(), max_length=services.MOST_VALUES, help_text="A row matches if any does."
    )
    reference = serializers.CharField(
        max_length=services.LONGEST_REFERENCE, help_text="Your own name for the case. It is kept for ever."
    )
    reason = reason_field("For the approver. It is kept for ever.", required=True)
    except_ids = _Ids(
        child=_Text(max_length=MAX_ID_LENGTH),
        max_length=MAX_IDS,
        required=False,
        allow_null=True,
        help_text="Jobs to leave out. They do not count as remaining.",
    )


class RemainingSerializer(serializers.Serializer):
    held = serializers.IntegerField(help_text="Rows under a hold.")
    new = serializers.IntegerField(help_text="Rows that match, and were not approved as they now are.")
    not_erased = serializers.IntegerField(help_text="Approved rows that are still there.")
    active = serializers.IntegerField(help_text="Approved jobs that are active again.")
    unsearched = serializers.IntegerField(help_text="Files and rows that could not be searched.")


class FileInTheWaySerializer(serializers.Serializer):
    name = serializers.CharField()
    problem = serializers.CharField()


class ErasureSummarySerializer(serializers.Serializer):
    id = serializers.IntegerField(source="pk", help_text="Its request's.")
    reference = serializers.CharField(source="terms.reference")
    requester = serializers.CharField(source="request.requester.username")
    request_state = serializers.CharField(source="request.state")
    state = serializers.CharField(source="shown_state", help_text=", ".join(RunState.values))
    stage = serializers.CharField(help_text=", ".join(Stage.values))
    problem = TextOrNull(help_text="Why it waits, or did not succeed.")
    found = PlacesSerializer(allow_null=True, help_text="Null until its first scan has ended.")
    erased = serializers.SerializerMethodField()
    remaining = RemainingSerializer(allow_null=True, help_text="Null without a whole second scan.")
    created_at = serializers.DateTimeField(source="request.created_at")
    finished_at = serializers.DateTimeField(allow_null=True)
    closed_at = serializers.DateTimeField(allow_null=True, help_text="When its values were dropped.")

    @extend_schema_field(PlacesSerializer)
    def get_erased(self, erasure: Erasure) -> Any:
        return outcome.erased_by(erasure)


class ErasureSerializer(ErasureSummarySerializer):
    files_in_the_way = serializers.SerializerMethodField(help_text="Those not searched, or not replaced.")
    unheld = serializers.SerializerMethodField(help_text="Rows that it left for a hold that has since ended.")
    work_left = serializers.SerializerMethodField(
        help_text="It closed unfinished, and nobody has seen to that."
    )
    runs = serializers.SerializerMethodField()

    @extend_schema_field(FileInTheWaySerializer(many=True))
    def get_files_in_the_way(self, erasure: Erasure) -> Any:
        return outcome.files_in_the_way(erasure)

    def get_unheld(self, erasure: Erasure) -> int:
        return reminders.unheld_rows(erasure).count()

    def get_work_left(self, erasure: Erasure) -> bool:
        return reminders.has_work_left(erasure)

    def get_runs(self, erasure: Erasure) -> list[int]:
        return list(erasure.request.erasure_runs.order_by("pk").values_list("pk", flat=True))


class ErasureMatchSerializer(RowSerializer):
    table = serializers.CharField(help_text="archive or dlq.")
    file = TextOrNull(help_text="The export file that has this copy. Null for the row in the job store.")
    standing = serializers.CharField(help_text=", ".join(Standing.values))
    spots = serializers.SerializerMethodField(help_text="Places, from 0, in the `spots` that reveal/ gives.")

    def get_spots(self, match: Match) -> list[int]:
        return list(map(int, match.spots.split()))


class ErasureMatchQuery(ListQuery):
    scan = serializers.ChoiceField(
        ["first", "latest"], default="first", help_text="What it found, or what remains."
    )
    standing = serializers.ChoiceField(Standing.values, required=False)


class SpotSerializer(serializers.Serializer):
    value = serializers.IntegerField(help_text="Its place in `match`, from 0.")
    column = serializers.CharField()
    property = TextOrNull()


class RevealedValueSerializer(serializers.Serializer):
    value = serializers.CharField()
    property = TextOrNull()


class RevealedErasureSerializer(serializers.Serializer):
    match = RevealedValueSerializer(source="wanted", many=True)
    spots = SpotSerializer(many=True, help_text="Where in a row the values were found.")


def _erasures() -> QuerySet[Erasure]:
    return Erasure.objects.select_related("request__requester").defer("sealed", "except_ids")


def _answer(pk: int) -> Response:
    return Response(ErasureSerializer(_erasures().get(pk=pk)).data)


class _ByRequest(NewestFirst):
    ordering = "-request_id"


class ErasureList(GenericAPIView):
    pagination_class = _ByRequest
    required_roles = {"POST": (Role.OPERATOR,)}
    parser_classes = [_FractionsAsWritten]

    @extend_schema(operation_id="erasures_list", responses=ErasureSummarySerializer(many=True))
    def get(self, request: Request) -> Response:
        """Erasures, newest first."""
        query_of(request, StrictSerializer)
        expire_due()
        page = self.paginate_queryset(_erasures())
        return self.get_paginated_response(ErasureSummarySerializer(page, many=True).data)

    @extend_schema(
        operation_id="erasures_create", request=NewErasureSerializer, responses={202: RequestSerializer}
    )
    def post(self, request: Request) -> Response:
        """Ask to erase every row that has one of these values, as an operator who is a payload reader too."""
        check_route(request, (Role.PAYLOAD_READER,))
        body = body_of(request, NewErasureSerializer)
        asked = services.request_erasure(
            actor_of(request),
            match=[Wanted(str(each["value"]), each.get("property") or "") for each in body["match"]],
            reference=body["reference"],
            reason=body["reason"],
            except_ids=body.get("except_ids") or (),
        )
        return request_response(asked)


class ErasureDetail(APIView):
    @extend_schema(operation_id="erasures_retrieve", responses=ErasureSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """How far an erasure has come, what it has erased and what remains."""
        expire_due()
        return _answer(pk)


class ErasureMatches(GenericAPIView):
    required_roles = {"GET": _READERS}

    @extend_schema(
        operation_id="erasures_matches_list",
        parameters=[ErasureMatchQuery],
        responses=ErasureMatchSerializer(many=True),
    )
    def get(self, request: Request, pk: int) -> Response:
        """Each copy of each row that matched, for a payload reader or the request's approver."""
        query, erasure = query_of(request, ErasureMatchQuery), _erasures().get(pk=pk)
        matches = services.matches_for(actor_of(request), erasure)
        query["scan"] = erasure.scan if query["scan"] == "latest" else 0
        page = self.paginate_queryset(matches.filter(**query))
        return self.get_paginated_response(ErasureMatchSerializer(page, many=True).data)


class ErasureCertificate(APIView):
    @extend_schema(
        operation_id="erasures_certificate", parameters=[ReceiptQuery], responses=ReceiptSerializer
    )
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The signed certificate of an erasure that has ended: the file that `verify_receipt` checks."""
        edition = query_of(request, ReceiptQuery).get("edition")
        certificate = certificate_of(_erasures().get(pk=pk), edition)
        disposition = content_disposition_header(True, certificate.file_name)
        return HttpResponse(
            certificate.text, "application/json", headers={"Content-Disposition": disposition}
        )


class ErasureReveal(APIView):
    required_roles = {"POST": _READERS}

    @extend_schema(operation_id="erasures_reveal", request=None, responses=RevealedErasureSerializer)
    @method_decorator(never_cache)
    def post(self, request: Request, pk: int) -> Response:
        """The values and the properties that matched, for a payload reader or the approver. It is audited."""
        body_of(request, StrictSerializer)
        return Response(RevealedErasureSerializer(services.reveal(actor_of(request), pk)).data)


class ErasureResume(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="erasures_resume", request=None, responses=ErasureSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Go on with an erasure that ended with work left, and is still open."""
        body_of(request, StrictSerializer)
        services.resume(actor_of(request), pk)
        return _answer(pk)


class ErasureCancel(APIView):
    required_roles = {"POST": (Role.OPERATOR, Role.APPROVER)}

    @extend_schema(operation_id="erasures_cancel", request=None, responses=ErasureSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Stop an approved erasure for good, or close one that ended with work left."""
        body_of(request, StrictSerializer)
        services.cancel(actor_of(request), pk)
        return _answer(pk)


class ErasureDismiss(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="erasures_dismiss", request=None, responses=ErasureSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Dismiss the reminder of rows whose hold has ended, and of work that a closed erasure left."""
        body_of(request, StrictSerializer)
        services.dismiss_reminder(actor_of(request), pk)
        return _answer(pk)
