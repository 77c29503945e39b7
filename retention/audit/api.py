from typing import Any

from django.http import StreamingHttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.audit.chain import document_of
from retention.audit.downloads import download
from retention.audit.forms import LONGEST_PAGE, MAX_ID, FilterForm, PagingForm
from retention.audit.models import Outcome
from retention.audit.search import Query, follow, search
from retention.core.actors import Channel
from retention.core.serializers import refuse_unknown
from retention.web.access import actor_of

_PAGE = 100
_FILTERS = [
    OpenApiParameter("actor", description="An account's name, or `(worker)` or `(shell)`."),
    OpenApiParameter("action", description="A code such as `request.approve`."),
    OpenApiParameter("subject", description="Such as `request:5`. Also matches an entry's `thread`."),
    OpenApiParameter("outcome", enum=Outcome.values),
    OpenApiParameter("after", OpenApiTypes.DATETIME, description="Inclusive."),
    OpenApiParameter("before", OpenApiTypes.DATETIME, description="Exclusive."),
    OpenApiParameter("q", description="Whole words, in any order and case. All must occur."),
]
_PAGING = [
    OpenApiParameter(
        "after_id",
        {"type": "integer", "minimum": 0, "maximum": MAX_ID},
        description="Only entries after this `id`, oldest first. Start from 0.",
    ),
    OpenApiParameter("cursor", {"type": "integer", "minimum": 1, "maximum": MAX_ID}),
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": LONGEST_PAGE, "default": _PAGE}),
]


class AuditEntrySerializer(serializers.Serializer):
    """One entry, with exactly the values that its hash covers."""

    id = serializers.IntegerField()
    at = serializers.DateTimeField(allow_null=True, help_text="Null only if it was made unreadable.")
    actor = serializers.CharField()
    channel = serializers.CharField(help_text=", ".join(Channel.values))
    address = serializers.CharField(allow_blank=True)
    action = serializers.CharField()
    subject = serializers.CharField()
    subject_label = serializers.CharField(allow_blank=True)
    thread = serializers.CharField(allow_blank=True)
    before = serializers.DictField(allow_null=True)
    after = serializers.DictField(allow_null=True)
    details = serializers.DictField()
    reason = serializers.CharField(allow_blank=True)
    outcome = serializers.ChoiceField(Outcome.values)
    previous_hash = serializers.CharField()
    hash = serializers.CharField()


class AuditPageSerializer(serializers.Serializer):
    results = AuditEntrySerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Follow it until null, even from a short page.")


def _checked(request: Request, parameters: list[OpenApiParameter]) -> tuple[Query, dict[str, Any]]:
    """The filters, and the paging parameters."""
    refuse_unknown(request.query_params, [parameter.name for parameter in parameters])
    filters, paging = FilterForm(request.query_params), PagingForm(request.query_params)
    errors = {name: list(map(str, texts)) for name, texts in {**filters.errors, **paging.errors}.items()}
    for name, value in request.query_params.items():
        if not str(value).strip():
            errors[name] = [_("Give a value, or leave this filter out.")]
    if errors:
        raise serializers.ValidationError(errors)
    return filters.query, paging.cleaned_data


class AlwaysJsonErrors(DefaultContentNegotiation):
    """The route names the file's format, so `Accept: text/csv` must not be refused."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class EntryList(APIView):
    required_roles = {"GET": (Role.AUDITOR,)}

    @extend_schema(operation_id="audit_list", parameters=_FILTERS + _PAGING, responses=AuditPageSerializer)
    def get(self, request: Request) -> Response:
        """Audit entries, newest first; with `after_id`, oldest first."""
        query, paging = _checked(request, _FILTERS + _PAGING)
        limit = paging["limit"] or _PAGE
        if paging["after_id"] is None:
            place, page = "cursor", search(query, below=paging["cursor"], limit=limit)
        else:
            place, page = "after_id", follow(query, after_id=paging["after_id"], limit=limit)
        following = page.next and replace_query_param(request.build_absolute_uri(), place, page.next)
        return Response({"results": [document_of(entry) for entry in page.entries], "next": following})


class Export(APIView):
    required_roles = {"GET": (Role.AUDITOR,)}
    content_negotiation_class = AlwaysJsonErrors


class CsvExport(Export):
    @extend_schema(operation_id="audit_export_csv", parameters=_FILTERS, responses={(200, "text/csv"): str})
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every matching entry, newest first, for a spreadsheet. The export is audited."""
        return download(actor_of(request), query=_checked(request, _FILTERS)[0], extension="csv")


class JsonLinesExport(Export):
    @extend_schema(
        operation_id="audit_export_jsonl", parameters=_FILTERS, responses={(200, "application/x-ndjson"): str}
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every matching entry, newest first, one a line and exactly as hashed. The export is audited."""
        return download(actor_of(request), query=_checked(request, _FILTERS)[0], extension="jsonl")
