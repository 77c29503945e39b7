"""The pacing, and the signals that it watches."""

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.runs.models import Pacing
from retention.runs.pacing import MAX_WINDOWS, change_pacing
from retention.store.connection import open_store
from retention.web.access import actor_of
from retention.web.api.parsing import refuse_unknown

_SIGNAL_SECONDS = 5
_CLOCK_TIME = "^([01][0-9]|2[0-3]):[0-5][0-9]$"


class WindowSerializer(serializers.Serializer):
    days = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=6),
        min_length=1,
        help_text="The days on which it opens. Monday is 0.",
    )
    start = serializers.RegexField(_CLOCK_TIME)
    end = serializers.RegexField(_CLOCK_TIME, help_text="If not later than the start, it is on the next day.")


class PacingSerializer(serializers.Serializer):
    """Null sets no limit beyond the installation's own."""

    batch_size = serializers.IntegerField(min_value=1, allow_null=True, help_text="Up to most_batch_size.")
    duty_cycle = serializers.FloatField(
        max_value=1, allow_null=True, help_text="The share of time spent deleting, up to most_duty_cycle."
    )
    rows_per_second = serializers.IntegerField(min_value=1, allow_null=True)
    max_queue_lag_seconds = serializers.IntegerField(
        min_value=1, allow_null=True, help_text="Runs wait while the oldest due job is later than this."
    )
    max_log_used_percent = serializers.IntegerField(
        min_value=1,
        max_value=100,
        allow_null=True,
        help_text="Runs wait while the transaction log is fuller.",
    )
    windows = serializers.ListField(
        child=WindowSerializer(), max_length=MAX_WINDOWS, help_text="With none, runs may go at any time."
    )
    time_zone = serializers.CharField(help_text="Of the windows.")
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
        writable = [name for name, field in PacingSerializer().fields.items() if not field.read_only]
        refuse_unknown(request.data, writable)
        return Response(PacingSerializer(change_pacing(actor_of(request), values=dict(request.data))).data)


class Signals(APIView):
    @extend_schema(operation_id="pacing_signals", responses=SignalsSerializer)
    def get(self, request: Request) -> Response:
        """How late the queue is running, and how full the transaction log is."""
        with open_store(time_limit=_SIGNAL_SECONDS) as store:
            return Response(SignalsSerializer(store.pressure()).data)
