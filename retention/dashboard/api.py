"""Each table's size, growth and budget, as the worker last counted them."""

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts.models import Role
from retention.core.serializers import StrictSerializer
from retention.dashboard.budgets import outlooks, set_budget
from retention.store.tables import Table
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of


class TableSerializer(serializers.Serializer):
    """Null is a figure that is not known yet. Growth needs two counts that lie a day apart."""

    table = serializers.CharField(help_text=", ".join(Table.values))
    counted_at = serializers.DateTimeField(source="figure.gathered_at", allow_null=True)
    row_count = serializers.IntegerField(source="figure.rows", allow_null=True)
    byte_count = serializers.IntegerField(source="size", allow_null=True, help_text="With its indexes.")
    rows_per_day = serializers.FloatField(source="figure.growth_rows", allow_null=True, help_text="Net.")
    bytes_per_day = serializers.FloatField(source="growth", allow_null=True, help_text="Net.")
    growth_days = serializers.FloatField(
        source="figure.growth_days", allow_null=True, help_text="The days over which growth was measured."
    )
    budget = serializers.IntegerField(allow_null=True, help_text="In bytes. Null if it has none.")
    budget_state = serializers.CharField(
        source="state", allow_null=True, help_text="within, near, over, or unknown while its size is."
    )
    budget_reached_at = serializers.DateTimeField(
        source="reached_at", allow_null=True, help_text="Null if it is over, or not due to be in ten years."
    )


class TablesSerializer(serializers.Serializer):
    results = TableSerializer(many=True)
    next = serializers.CharField(allow_null=True, help_text="Always null.")


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "integer", "format": "int64"}]})
class _Size(serializers.Field):
    def to_internal_value(self, data: object) -> object:
        return data  # the service checks it


class BudgetSerializer(StrictSerializer):
    budget = _Size(allow_null=True, help_text='Such as "50 GB", or a number of bytes. Null removes it.')


def table_named(name: str) -> Table:
    if name not in Table.values:
        raise Http404
    return Table(name)


class TableList(APIView):
    @extend_schema(operation_id="tables_list", responses=TablesSerializer)
    def get(self, request: Request) -> Response:
        """Each table's size, net growth and budget. It does not read the job store."""
        query_of(request, StrictSerializer)
        return Response(TablesSerializer({"results": list(outlooks().values()), "next": None}).data)


@extend_schema(parameters=[OpenApiParameter("table", location="path", enum=Table.values)])
class TableDetail(APIView):
    required_roles = {"PATCH": (Role.OPERATOR,)}

    @extend_schema(operation_id="tables_retrieve", responses=TableSerializer)
    def get(self, request: Request, table: str) -> Response:
        """One table's size, net growth and budget."""
        return Response(TableSerializer(outlooks()[table_named(table)]).data)

    @extend_schema(operation_id="tables_update", request=BudgetSerializer, responses=TableSerializer)
    def patch(self, request: Request, table: str) -> Response:
        """Set or remove its size budget. A budget warns, and never deletes."""
        set_budget(actor_of(request), table_named(table), **body_of(request, BudgetSerializer))
        return self.get(request, table)
