from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.audit.api import AlwaysJsonErrors
from retention.core.serializers import StrictSerializer, TextOrNull
from retention.exports import downloads, lifetime, removal, verification
from retention.exports.models import Export, ExportFile
from retention.exports.views import export_response
from retention.requests.api import RequestSerializer
from retention.runs.erased_copies import replacements_behind, replacements_in, rows_to_go_in
from retention.safeguards.models import Safeguards
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of


class ExportSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run_id")
    table = serializers.CharField(help_text="archive or dlq")
    row_count = serializers.IntegerField()
    erased_rows = serializers.SerializerMethodField(
        help_text="Taken out by erasures, and not in `row_count`."
    )
    rows_to_be_erased = serializers.SerializerMethodField(
        help_text="Approved for erasure, and still in its files. A download has them, and a restore does not."
    )
    file_count = serializers.IntegerField()
    size = serializers.IntegerField(help_text="Bytes, as stored.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.SerializerMethodField(help_text="A hold or an unfinished run keeps it longer.")
    verifying = serializers.SerializerMethodField()
    verified_at = serializers.DateTimeField(allow_null=True)
    problem = TextOrNull(help_text="The first found, by verification or any read.")
    removed_at = serializers.DateTimeField(allow_null=True)
    removed_by_request = serializers.IntegerField(source="deletion_request_id", allow_null=True)
    cleared_at = serializers.DateTimeField(
        allow_null=True, help_text="When the last of its files, old versions included, left the storage."
    )

    def get_expires_at(self, export: Export) -> datetime:
        return removal.kept_until(export, self.context.get("safeguards"))

    def get_erased_rows(self, export: Export) -> int:
        return sum(step.erased_rows for step in self.context["replacements"][export.run_id])

    def get_rows_to_be_erased(self, export: Export) -> int:
        return 0 if export.removed_at else self.context["to_go"].get(export.run_id, 0)

    def get_verifying(self, export: Export) -> bool:
        return export.verifying_since is not None and not export.removed_at


class ReplacedFileSerializer(serializers.Serializer):
    name = serializers.CharField(source="old_name")
    sha256 = serializers.CharField(source="old.sha256")
    erased_rows = serializers.IntegerField()
    erasure = serializers.IntegerField(
        source="request_id", allow_null=True, help_text="Null if the console's backup was older than it."
    )
    replaced_at = serializers.DateTimeField(source="switched_at")
    cleared_at = serializers.DateTimeField(allow_null=True, help_text="When it left the storage.")


class ExportFileSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="Its path in the export storage.")
    sha256 = serializers.CharField()
    size = serializers.IntegerField()
    row_count = serializers.IntegerField()
    encryption_key = TextOrNull()
    problem = TextOrNull()
    replaces = serializers.SerializerMethodField(help_text="The files that it stands for, oldest first.")

    @extend_schema_field(ReplacedFileSerializer(many=True))
    def get_replaces(self, file: ExportFile) -> Any:
        return ReplacedFileSerializer(self.context["replacements"].get(file, []), many=True).data


class ExportQuery(StrictSerializer):
    state = serializers.ChoiceField(["kept", "removed"], required=False)


class ExportDeletionSerializer(StrictSerializer):
    reason = serializers.CharField()


def _described(run_id: int) -> Any:
    export = lifetime.with_totals().get(run_id=run_id)
    return ExportSerializer(export, context=_erasures_in([run_id])).data


def _erasures_in(run_ids: list[int]) -> dict[str, Any]:
    return {"replacements": replacements_in(run_ids), "to_go": rows_to_go_in(run_ids)}


class ExportList(GenericAPIView):
    queryset = Export.objects.none()

    @extend_schema(
        operation_id="exports_list", parameters=[ExportQuery], responses=ExportSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        """Exports, newest first."""
        exports = lifetime.with_totals()
        if state := query_of(request, ExportQuery).get("state"):
            exports = exports.filter(removed_at__isnull=state == "kept")
        page = self.paginate_queryset(exports) or []
        context = {"safeguards": Safeguards.current(), **_erasures_in([export.run_id for export in page])}
        return self.get_paginated_response(ExportSerializer(page, many=True, context=context).data)


class ExportDetail(APIView):
    @extend_schema(operation_id="exports_retrieve", responses=ExportSerializer)
    def get(self, request: Request, run_id: int) -> Response:
        """The export of one run."""
        return Response(_described(run_id))


class ExportFileList(GenericAPIView):
    queryset = ExportFile.objects.none()

    @extend_schema(operation_id="exports_files", responses=ExportFileSerializer(many=True))
    def get(self, request: Request, run_id: int) -> Response:
        """Its files and their checksums, newest first."""
        query_of(request, StrictSerializer)
        page = self.paginate_queryset(Export.objects.get(run_id=run_id).kept_files()) or []
        context = {
            "replacements": replacements_behind(ExportFile.objects.filter(pk__in=[f.pk for f in page]))
        }
        return self.get_paginated_response(ExportFileSerializer(page, many=True, context=context).data)


class ExportDownload(APIView):
    required_roles = {"GET": (Role.PAYLOAD_READER,)}
    content_negotiation_class = AlwaysJsonErrors


class RowsDownload(ExportDownload):
    @extend_schema(
        operation_id="exports_download_rows", responses={(200, "application/gzip"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, run_id: int) -> StreamingHttpResponse:
        """Every row, decrypted, as gzipped JSON Lines. The download is audited."""
        return export_response(downloads.download_export(actor_of(request), run_id, form=downloads.Form.ROWS))


class FilesDownload(ExportDownload):
    @extend_schema(
        operation_id="exports_download_files", responses={(200, "application/x-tar"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, run_id: int) -> StreamingHttpResponse:
        """The files as they are stored, with a signed manifest. The download is audited."""
        return export_response(
            downloads.download_export(actor_of(request), run_id, form=downloads.Form.FILES)
        )


class ExportVerification(APIView):
    required_roles = {"POST": verification.VERIFYING_ROLES}

    @extend_schema(operation_id="exports_verify", request=None, responses={202: ExportSerializer})
    def post(self, request: Request, run_id: int) -> Response:
        """Have the worker verify it. Read the export until `verifying` is false, and then its `problem`."""
        body_of(request, StrictSerializer)
        verification.queue_verification(actor_of(request), run_id)
        return Response(_described(run_id), 202)


class ExportDeletion(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(
        operation_id="exports_delete", request=ExportDeletionSerializer, responses={202: RequestSerializer}
    )
    def post(self, request: Request, run_id: int) -> Response:
        """Ask for it to be deleted before its time."""
        reason = body_of(request, ExportDeletionSerializer)["reason"]
        asked = lifetime.request_removal(actor_of(request), run_id, reason=reason)
        return Response(RequestSerializer(asked).data, 202)
