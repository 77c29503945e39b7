from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.audit.api import AlwaysJsonErrors
from retention.core.serializers import StrictSerializer, refuse_unknown
from retention.receipts.forms import PeriodForm
from retention.receipts.period.files import download
from retention.receipts.services import receipt_of
from retention.receipts.views.receipt import receipt_response
from retention.web.access import actor_of
from retention.web.api.parsing import query_of


class ReceiptQuery(StrictSerializer):
    edition = serializers.IntegerField(
        required=False, min_value=1, max_value=2**31 - 1, help_text="The latest, if left out."
    )


class SignatureSerializer(serializers.Serializer):
    key = serializers.CharField()
    value = serializers.CharField()


class ReceiptSerializer(serializers.Serializer):
    document = serializers.DictField()
    signature = SignatureSerializer()


class ReceiptView(APIView):
    @extend_schema(operation_id="runs_receipt", parameters=[ReceiptQuery], responses=ReceiptSerializer)
    def get(self, request: Request, run_id: int) -> HttpResponse:
        """The signed receipt of a run that deleted DLQ rows: the file that `verify_receipt` checks."""
        return receipt_response(receipt_of(run_id, query_of(request, ReceiptQuery).get("edition")))


_PERIOD = [
    OpenApiParameter("after", OpenApiTypes.DATETIME, required=True, description="Inclusive."),
    OpenApiParameter("before", OpenApiTypes.DATETIME, required=True, description="Exclusive."),
]


def _report(request: Request, extension: str) -> HttpResponse:
    refuse_unknown(request.query_params, [parameter.name for parameter in _PERIOD])
    form = PeriodForm(request.query_params)
    if not form.is_valid():
        raise serializers.ValidationError(
            {name: list(map(str, texts)) for name, texts in form.errors.items()}
        )
    return download(actor_of(request), form.period, extension)


class PeriodReportView(APIView):
    required_roles = {"GET": (Role.AUDITOR,)}

    @extend_schema(operation_id="reports_period", parameters=_PERIOD, responses=ReceiptSerializer)
    def get(self, request: Request) -> HttpResponse:
        """The signed report on a period: the file that `verify_receipt` checks. The download is audited."""
        return _report(request, "json")


class PeriodCsvView(APIView):
    required_roles = {"GET": (Role.AUDITOR,)}
    content_negotiation_class = AlwaysJsonErrors

    @extend_schema(operation_id="reports_period_csv", parameters=_PERIOD, responses={(200, "text/csv"): str})
    def get(self, request: Request) -> HttpResponse:
        """The period's deletions, one a row. The download is audited."""
        return _report(request, "csv")
