"""Following and controlling runs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.runs import control
from retention.runs.api.fields import StrictBoolean
from retention.runs.api.serializers import BatchSerializer, RunSerializer
from retention.runs.models import Run, RunKind, RunState
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import StrictSerializer, body_of, query_of


class RunQuery(StrictSerializer):
    state = serializers.ChoiceField(RunState.values, required=False)
    kind = serializers.ChoiceField(RunKind.values, required=False)
    table = serializers.ChoiceField(Table.values, required=False)
    policy = serializers.IntegerField(min_value=1, max_value=2**63 - 1, required=False)

    def to_internal_value(self, data: Any) -> Any:
        # As a form, a blank value would be dropped, and the list would not be filtered at all.
        return super().to_internal_value(data.dict())


class IgnoreWindowSerializer(StrictSerializer):
    ignore = StrictBoolean(default=True, help_text="False makes it keep to the windows again.")


def run_response(run: Run, status: int = 202) -> Response:
    return Response(RunSerializer(_runs().get(pk=run.pk)).data, status)


def _runs() -> QuerySet[Run]:
    return Run.objects.select_related("started_by")


class RunList(GenericAPIView):
    @extend_schema(operation_id="runs_list", parameters=[RunQuery], responses=RunSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Runs, newest first."""
        page = self.paginate_queryset(_runs().filter(**query_of(request, RunQuery)))
        return self.get_paginated_response(RunSerializer(page, many=True).data)


class RunDetail(APIView):
    @extend_schema(operation_id="runs_retrieve", responses=RunSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One run, with its totals so far."""
        return Response(RunSerializer(_runs().get(pk=pk)).data)


class BatchList(GenericAPIView):
    @extend_schema(operation_id="runs_batches_list", responses=BatchSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """A run's batches, newest first, for as long as the journal keeps them."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Run.objects.only("pk").get(pk=pk).batches.defer("intent"))
        return self.get_paginated_response(BatchSerializer(page, many=True).data)


class Pause(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_pause", request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Pause a run. Until the batch in flight has ended, `stopping_as` says so."""
        body_of(request, StrictSerializer)
        return run_response(control.pause(actor_of(request), pk))


class Resume(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_resume", request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Queue a paused, incomplete or failed run again, if its authority remains."""
        body_of(request, StrictSerializer)
        return run_response(control.resume(actor_of(request), pk))


class Cancel(APIView):
    required_roles = {"POST": (Role.OPERATOR, Role.APPROVER)}

    @extend_schema(operation_id="runs_cancel", request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Stop a run for good, as an operator or an approver. What it has deleted stays deleted."""
        body_of(request, StrictSerializer)
        return run_response(control.cancel(actor_of(request), pk))


class IgnoreWindow(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_ignore_window", request=IgnoreWindowSerializer, responses=RunSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Let one unfinished run go outside the maintenance windows."""
        body = body_of(request, IgnoreWindowSerializer)
        return run_response(control.set_ignore_window(actor_of(request), pk, **body), 200)
