from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from retention.runs.causes import Cause
from retention.runs.lifecycle import why
from retention.runs.models import BatchState, Run, RunKind, RunState
from retention.store.tables import Table


class SkippedSerializer(serializers.Serializer):
    """Rows that it did not count as done. The last four make a run incomplete."""

    changed = serializers.IntegerField()
    held = serializers.IntegerField()
    missing = serializers.IntegerField()
    too_young = serializers.IntegerField()
    locked = serializers.IntegerField()
    unexportable = serializers.IntegerField()
    referenced = serializers.IntegerField(help_text="A foreign key of another table protects them.")
    in_doubt = serializers.IntegerField(help_text="A crash hid their fate. Any copy of them is kept.")


class RunSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField(help_text=", ".join(RunKind.values))
    table = serializers.CharField(help_text=", ".join(Table.values))
    state = serializers.CharField(help_text=", ".join(RunState.values))
    stopping_as = serializers.SerializerMethodField(
        help_text="paused or cancelled, while that waits for a batch in flight."
    )
    cause = serializers.SerializerMethodField(
        help_text=f"Why it waits, or did not succeed: {', '.join(Cause.values)}"
    )
    why = serializers.SerializerMethodField(help_text="The cause, in words.")
    expected = serializers.IntegerField(
        allow_null=True, help_text="Rows in all. Exact for a purge, an estimate for a cleanup."
    )
    deleted = serializers.IntegerField()
    skipped = SkippedSerializer()
    restored = serializers.IntegerField()
    already_present = serializers.IntegerField(help_text="Not restored, because a job table has that id.")
    started_by = serializers.SerializerMethodField(help_text="Null if a schedule or the shell started it.")
    reason = serializers.CharField(allow_blank=True)
    request = serializers.IntegerField(
        source="request_id", allow_null=True, help_text="Of a purge, or of a restore that needed one."
    )
    policy = serializers.SerializerMethodField(help_text="Of a cleanup.")
    restores = serializers.IntegerField(
        source="source_id", allow_null=True, help_text="Of a restore: the run that it undoes."
    )
    cutoff = serializers.DateTimeField(allow_null=True)
    max_rows = serializers.IntegerField(allow_null=True)
    ignore_window = serializers.BooleanField()
    created_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)

    def get_stopping_as(self, run: Run) -> str | None:
        return run.stopping_as or None

    def get_cause(self, run: Run) -> str | None:
        return run.cause or None

    def get_why(self, run: Run) -> str | None:
        return why(run) or None

    def get_started_by(self, run: Run) -> str | None:
        return run.started_by.username if run.started_by else None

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
