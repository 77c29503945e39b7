"""The pacing, and the signals that it watches."""

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import refuse_unknown
from retention.runs.models import Pacing
from retention.runs.pacing import PacingChangeSerializer, change_pacing
from retention.store.connection import open_store
from retention.web.access import actor_of

_SIGNAL_SECONDS = 5


class PacingSerializer(PacingChangeSerializer):
    """Null sets no limit beyond the installation's own."""

    most_batch_size = serializers.SerializerMethodField(help_text="RETENTION_BATCH_SIZE")
    most_duty_cycle = serializers.SerializerMethodField(help_text="RETENTION_DUTY_CYCLE")

    def get_most_batch_size(self, pacing: Pacing) -> int:
        return settings.RETENTION_BATCH_SIZE

    def get_most_duty_cycle(self, pacing: Pacing) -> float:
        return settings.RETENTION_DUTY_CYCLE


class SignalsSerializer(serializers.Serializer):
    """Null is a signal that cannot be read. It holds no run up."""

    queue_lag_seconds = serializers.FloatField(allow_null=True)
    log_used_percent = serializers.FloatField(allow_null=True)


class PacingView(APIView):
    required_roles = {"PATCH": (Role.OPERATOR,)}

    @extend_schema(operation_id="pacing_retrieve", responses=PacingSerializer)
    def get(self, request: Request) -> Response:
        """How fast runs may go, and when."""
        return Response(PacingSerializer(Pacing.current()).data)

    @extend_schema(operation_id="pacing_update", request=PacingSerializer, responses=PacingSerializer)
    def patch(self, request: Request) -> Response:
        """Change some of it. Runs that are going follow from their next batch."""
        refuse_unknown(request.data, list(PacingChangeSerializer().fields))
        return Response(PacingSerializer(change_pacing(actor_of(request), values=dict(request.data))).data)


class Signals(APIView):
    @extend_schema(operation_id="pacing_signals", responses=SignalsSerializer)
    def get(self, request: Request) -> Response:
        """How late the queue is running, and how full the transaction log is."""
        with open_store(time_limit=_SIGNAL_SECONDS) as store:
            return Response(SignalsSerializer(store.pressure()).data)
