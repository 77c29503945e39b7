from django.utils.translation import gettext_lazy
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.text import MAX_NOTE_LENGTH
from retention.accounts.models import Role
from retention.core.serializers import StrictBoolean, StrictSerializer
from retention.filters.validation import FilterField, MomentWithZone
from retention.purges.services import MOST_DAYS_AHEAD, request_purge
from retention.requests.api import RequestSerializer, request_response
from retention.web.access import actor_of
from retention.web.api.parsing import body_of


class PurgeSerializer(StrictSerializer):
    filter = FilterField(help_text="All given parts must match.")
    reason = serializers.CharField(max_length=MAX_NOTE_LENGTH)
    waive_minimum = StrictBoolean(default=False, help_text="Include rows younger than the minimum retention.")
    skip_export = StrictBoolean(default=False, help_text="Keep no copy. The purge cannot be undone.")
    not_before = MomentWithZone(
        default=None,
        allow_null=True,
        problem=gettext_lazy("Write a time with its offset, such as 2026-01-31T00:00:00Z."),
        help_text=f"The earliest start, at most {MOST_DAYS_AHEAD} days ahead. Nobody can override it.",
    )


class Purges(APIView):
    required_roles = {"POST": (Role.OPERATOR,)}

    @extend_schema(operation_id="purges_create", request=PurgeSerializer, responses={202: RequestSerializer})
    def post(self, request: Request) -> Response:
        """Ask for a purge of the DLQ.

        The request is `preparing` while the worker freezes its rows. It is then `pending`, or `failed` if
        there are none, or `approved` if the daily allowance covers them.
        """
        return request_response(request_purge(actor_of(request), **body_of(request, PurgeSerializer)))
