from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from retention.core.serializers import StrictSerializer
from retention.receipts.services import receipt_of
from retention.receipts.views.receipt import receipt_response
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
