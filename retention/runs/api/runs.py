"""Following and controlling runs."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import StrictBoolean, StrictSerializer, TextOrNull
from retention.filters.validation import PeriodQuery
from retention.runs import services as runs
from retention.runs.errors import Cause
from retention.runs.models import BatchState, Run, RunKind, RunState
from retention.runs.rewrites import rewrites_of
from retention.runs.transitions import why
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of


class SkippedSerializer(serializers.Serializer):
    """Rows that it did not count as done. The last four make a run incomplete."""

    changed = serializers.IntegerField()
    held = serializers.IntegerField()
    missing = serializers.IntegerField()
    too_young = serializers.IntegerField()
    erased = serializers.IntegerField(
        required=False, help_text="Only of a restore: erased, or approved for erasure."
    )
    locked = serializers.IntegerField()
    unexportable = serializers.IntegerField()
    referenced = serializers.IntegerField(help_text="A foreign key of another table protects them.")
    in_doubt = serializers.IntegerField(help_text="A crash hid their fate. Any copy of them is kept.")


class RewritesSerializer(serializers.Serializer):
    total = serializers.IntegerField(help_text="The export files that it is to deal with.")
    done = serializers.IntegerField(help_text="Those whose turn has come.")
    replaced = serializers.IntegerField()
    left = serializers.IntegerField(help_text="Could not be replaced or removed. The erasure names them.")
    erased_rows = serializers.IntegerField(help_text="Taken out of the replaced files. Not in `deleted`.")


class RunSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField(help_text=", ".join(RunKind.values))
    table = serializers.CharField(help_text=", ".join(Table.values))
    state = serializers.CharField(help_text=", ".join(RunState.values))
    stopping_as = TextOrNull(help_text="paused or cancelled, while that waits for a batch in flight.")
    cause = TextOrNull(help_text=f"Why it waits, or did not succeed: {', '.join(Cause.values)}")
    why = serializers.SerializerMethodField(help_text="The cause, in words.")
    expected = serializers.IntegerField(
        allow_null=True, help_text="Rows in all. Exact for a purge or an erasure, an estimate for a cleanup."
    )
    deleted = serializers.IntegerField()
    byte_count = serializers.IntegerField(
        allow_null=True, help_text="The size of the rows that it deleted, perhaps estimated. Null if unknown."
    )
    skipped = SkippedSerializer()
    restored = serializers.IntegerField()
    already_present = serializers.IntegerField(help_text="Not restored, because a job table has that id.")
    started_by = TextOrNull(
        source="started_by.username", help_text="Null if a schedule or the shell started it."
    )
    reason = serializers.CharField(allow_blank=True)
    request = serializers.IntegerField(
        source="request_id", allow_null=True, help_text="Of a purge, or of a restore that needed one."
    )
    erasure = serializers.IntegerField(
        source="erasure_id", allow_null=True, help_text="Of an erasure's run: the id of that request."
    )
    files = serializers.SerializerMethodField(help_text="Of an erasure's run.")
    policy = serializers.SerializerMethodField(help_text="Of a cleanup.")
    restores = serializers.IntegerField(
        source="source_id", allow_null=True, help_text="Of a restore: the run that it undoes."
    )
    cutoff = serializers.DateTimeField(allow_null=True)
    max_rows = serializers.IntegerField(allow_null=True)
    ignore_window = serializers.BooleanField()
    not_before = serializers.DateTimeField(allow_null=True, help_text="Of a purge: its earliest start.")
    created_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)

    def to_representation(self, run: Run) -> dict[str, Any]:
        described = super().to_representation(run)
        if run.kind != RunKind.RESTORE:
            del described["skipped"]["erased"]
        return described

    def get_why(self, run: Run) -> str | None:
        return why(run) or None

    @extend_schema_field(RewritesSerializer(allow_null=True))
    def get_files(self, run: Run) -> Any:
        files = rewrites_of(run)
        return RewritesSerializer(files).data if files else None

    @extend_schema_field(serializers.IntegerField(allow_null=True))
    def get_policy(self, run: Run) -> Any:
        # From its terms, which outlive the policy.
        return run.terms.get("policy")


class BatchSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text=", ".join(BatchState.values))
    size = serializers.IntegerField(help_text="The rows that it set out to change.")
    in_doubt = serializers.IntegerField(help_text="Of those, the rows whose fate a crash hid.")
    recovered = serializers.BooleanField(help_text="Its outcome was inferred after a crash.")
    seconds = serializers.FloatField(allow_null=True, help_text="In the job store's transaction.")
    opened_at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)


class RunQuery(PeriodQuery):
    state = serializers.ChoiceField(RunState.values, required=False)
    kind = serializers.ChoiceField(RunKind.values, required=False)
    table = serializers.ChoiceField(Table.values, required=False)
    policy = serializers.IntegerField(min_value=1, max_value=2**63 - 1, required=False)


class IgnoreWindowSerializer(StrictSerializer):
    ignore = StrictBoolean(default=True, help_text="False makes it keep to the windows again.")


def run_response(run: Run, status: int = 202) -> Response:
    return Response(RunSerializer(_runs().get(pk=run.pk)).data, status)


def _runs() -> QuerySet[Run]:
    return Run.objects.select_related("started_by")


class RunList(GenericAPIView):
    @extend_schema(operation_id="runs_list", parameters=[RunQuery], responses=RunSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Runs, newest first. `after` and `before` go by `created_at`."""
        page = self.paginate_queryset(
            Run.objects.matching(**query_of(request, RunQuery)).select_related("started_by")
        )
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
        return run_response(runs.pause(actor_of(request), pk))


class Resume(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_resume", request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Queue a paused, incomplete or failed run again, if its authority remains."""
        body_of(request, StrictSerializer)
        return run_response(runs.resume(actor_of(request), pk))


class Cancel(APIView):
    required_roles = {"POST": (Role.OPERATOR, Role.APPROVER)}

    @extend_schema(operation_id="runs_cancel", request=None, responses={202: RunSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Stop a run for good, as an operator or an approver. What it has deleted stays deleted.

        Cancelling an erasure's run cancels that erasure.
        """
        body_of(request, StrictSerializer)
        return run_response(runs.cancel(actor_of(request), pk))


class IgnoreWindow(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="runs_ignore_window", request=IgnoreWindowSerializer, responses=RunSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Let one unfinished run go outside the maintenance windows."""
        body = body_of(request, IgnoreWindowSerializer)
        return run_response(runs.set_ignore_window(actor_of(request), pk, **body), 200)
