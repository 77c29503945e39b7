from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.models import Request as ApprovalRequest
from retention.accounts import access
from retention.accounts.api.serializers import (
    AccessRequestSerializer,
    AccountReasonInput,
    ApproversSerializer,
    PersonSerializer,
    ReducedPersonSerializer,
    RolesInput,
)
from retention.accounts.directory import accounts
from retention.accounts.models import Role, User
from retention.accounts.quorum import reach
from retention.web.access import actor_of
from retention.web.api.parsing import StrictSerializer, body_of, query_of

_AT_ONCE_OR_ASKED = {200: PersonSerializer, 202: AccessRequestSerializer}


class People(ListAPIView):
    """Every account, newest first."""

    required_roles = {"GET": (Role.ADMIN, Role.AUDITOR)}
    serializer_class = PersonSerializer

    def get_queryset(self) -> QuerySet[User]:
        query_of(self.request, StrictSerializer)
        return accounts()


class Person(APIView):
    required_roles = {"GET": (Role.ADMIN, Role.AUDITOR)}

    @extend_schema(responses=PersonSerializer)
    def get(self, request: Request, id: int) -> Response:
        """One account."""
        return Response(PersonSerializer(accounts().get(pk=id)).data)


class Approvers(APIView):
    @extend_schema(responses=ApproversSerializer)
    def get(self, request: Request) -> Response:
        """Who can approve."""
        now = reach()
        names = [person.username for person in now.approvers]
        return Response({"approvers": names, "approvals_required": now.quorum, "reachable": now.reachable})


class AdminAction(APIView):
    required_roles = {"POST": (Role.ADMIN,)}


class Grant(AdminAction):
    @extend_schema(request=RolesInput, responses=_AT_ONCE_OR_ASKED)
    def post(self, request: Request, id: int) -> Response:
        """Grant roles. Any but viewer and auditor makes a request."""
        return _given(id, access.grant_roles(actor_of(request), user_id=id, **body_of(request, RolesInput)))


class Reactivate(AdminAction):
    @extend_schema(request=AccountReasonInput, responses=_AT_ONCE_OR_ASKED)
    def post(self, request: Request, id: int) -> Response:
        """Reactivate an account. If it has any role but viewer and auditor, this makes a request."""
        body = body_of(request, AccountReasonInput)
        return _given(id, access.reactivate(actor_of(request), user_id=id, **body))


class Revoke(AdminAction):
    @extend_schema(request=RolesInput, responses=ReducedPersonSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Revoke roles, at once."""
        return _taken(id, access.revoke_roles(actor_of(request), user_id=id, **body_of(request, RolesInput)))


class Deactivate(AdminAction):
    @extend_schema(request=AccountReasonInput, responses=ReducedPersonSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Deactivate an account, which ends its sessions and tokens."""
        body = body_of(request, AccountReasonInput)
        return _taken(id, access.deactivate(actor_of(request), user_id=id, **body))


def _given(user_id: int, asked: ApprovalRequest | None) -> Response:
    if asked:
        return Response(AccessRequestSerializer(asked).data, 202)
    return Response(PersonSerializer(accounts().get(pk=user_id)).data)


def _taken(user_id: int, warning: str) -> Response:
    return Response({**PersonSerializer(accounts().get(pk=user_id)).data, "warning": warning or None})
