from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts import invitations
from retention.accounts.api.serializers import InvitationInput, InvitationSerializer, SentInvitationSerializer
from retention.accounts.models import Invitation, Role
from retention.web.access import actor_of
from retention.web.api.parsing import StrictSerializer, body_of, query_of


class Invitations(ListAPIView):
    """Invitations that have not been accepted, newest first."""

    required_roles = {"GET": (Role.ADMIN, Role.AUDITOR), "POST": (Role.ADMIN,)}
    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        query_of(self.request, StrictSerializer)
        return invitations.open_invitations()

    @extend_schema(request=InvitationInput, responses={201: SentInvitationSerializer})
    def post(self, request: Request) -> Response:
        """Invite a person."""
        return _answer(invitations.invite(actor_of(request), **body_of(request, InvitationInput)), 201)


class Resend(APIView):
    required_roles = {"POST": (Role.ADMIN,)}

    @extend_schema(request=None, responses=SentInvitationSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Make a new link. The earlier one stops working."""
        body_of(request, StrictSerializer)
        return _answer(invitations.resend(actor_of(request), invitation_id=id), 200)


class Withdraw(APIView):
    required_roles = {"DELETE": (Role.ADMIN,)}

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Withdraw an invitation."""
        invitations.withdraw(actor_of(request), invitation_id=id)
        return Response(status=204)


def _answer(sent: invitations.Sent, status: int) -> Response:
    body = {**InvitationSerializer(sent.invitation).data, "link": sent.url}
    return Response(body, status, headers={"Cache-Control": "no-store"})
