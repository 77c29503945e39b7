"""Accounts, roles and invitations. The routes under `me/` need no role, and none of them makes a token."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals import decisions
from approvals.models import Request
from approvals.models import Request as ApprovalRequest
from retention.accounts import access, invitations, tokens
from retention.accounts.models import Invitation, Role, Token, User
from retention.accounts.people import accounts, own_account
from retention.accounts.roles import granted, reach
from retention.core.serializers import StrictSerializer
from retention.web.access import actor_of
from retention.web.api.parsing import body_of, query_of

_ROLES = serializers.ListField(child=serializers.ChoiceField(Role.values))


class PersonSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField(source="username")
    email = serializers.CharField(allow_blank=True)
    active = serializers.BooleanField(source="is_active")
    roles = serializers.SerializerMethodField()
    service = serializers.BooleanField(source="is_service", help_text="Whether it is a pipeline's account.")
    owners = serializers.SerializerMethodField(help_text="Of a service account. They cannot approve for it.")
    has_password = serializers.BooleanField(source="has_usable_password")
    has_totp = serializers.BooleanField()
    has_sso = serializers.BooleanField()
    created_at = serializers.DateTimeField(source="date_joined")
    last_sign_in_at = serializers.DateTimeField(source="last_login", allow_null=True)

    @extend_schema_field(_ROLES)
    def get_roles(self, user: User) -> list[str]:
        return granted(user)

    def get_owners(self, user: User) -> list[str]:
        return [owner.username for owner in user.owners.all()]


class ReducedPersonSerializer(PersonSerializer):
    warning = serializers.CharField(
        allow_null=True, help_text="Set when no request can be approved any more."
    )


class ApproversSerializer(serializers.Serializer):
    approvers = serializers.ListField(child=serializers.CharField())
    approvals_required = serializers.IntegerField()
    reachable = serializers.BooleanField(
        help_text="Whether enough approvers are active to approve a request."
    )


class AccessRequestSerializer(serializers.Serializer):
    """The whole request is at `requests/{id}/`."""

    id = serializers.IntegerField()
    kind = serializers.CharField()
    state = serializers.CharField()
    digest = serializers.SerializerMethodField()

    def get_digest(self, request: Request) -> str | None:
        return decisions.digest(request)


class InvitationSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    email = serializers.CharField()
    roles = serializers.ListField(child=serializers.ChoiceField(Role.values))
    inviter = serializers.CharField(source="inviter.username")
    state = serializers.SerializerMethodField(help_text="sending, retrying, refused, sent, shown or expired")
    expires_at = serializers.DateTimeField(source="link.expires_at")

    def get_state(self, invitation: Invitation) -> str:
        return invitation.state.value


class SentInvitationSerializer(InvitationSerializer):
    link = serializers.CharField(
        allow_null=True, help_text="Given this once, and only where there is no mail server."
    )


class TokenSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField(source="created")
    expires_at = serializers.DateTimeField(source="expiry")
    last_used_at = serializers.DateTimeField(allow_null=True)
    label = serializers.CharField()  # type: ignore[assignment]


class AccountReasonInput(StrictSerializer):
    reason = serializers.CharField(required=False, allow_blank=True, help_text="Needed for a request.")


class RolesInput(AccountReasonInput):
    roles = serializers.ListField(
        child=serializers.ChoiceField(Role.values), min_length=1, max_length=len(Role)
    )


class InvitationInput(StrictSerializer):
    name = serializers.CharField()
    email = serializers.CharField()
    roles = serializers.ListField(
        child=serializers.ChoiceField(Role.values),
        required=False,
        min_length=1,
        max_length=len(Role),
        help_text="viewer (the default) or auditor",
    )


class Me(APIView):
    required_roles = {"GET": ()}

    @extend_schema(responses=PersonSerializer)
    def get(self, request: ApiRequest) -> Response:
        """The account that this token acts as."""
        return Response(PersonSerializer(accounts().get(pk=own_account(actor_of(request)).pk)).data)


class Tokens(ListAPIView):
    """Your tokens that have not expired, newest first."""

    required_roles = {"GET": ()}
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        query_of(self.request, StrictSerializer)
        return tokens.live_tokens(own_account(actor_of(self.request)))


class RevokeToken(APIView):
    required_roles = {"DELETE": ()}

    @extend_schema(responses={204: None})
    def delete(self, request: ApiRequest, id: int) -> Response:
        """Revoke one of your tokens."""
        tokens.revoke_token(actor_of(request), token_id=id)
        return Response(status=204)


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
    def get(self, request: ApiRequest, id: int) -> Response:
        """One account."""
        return Response(PersonSerializer(accounts().get(pk=id)).data)


class Approvers(APIView):
    @extend_schema(responses=ApproversSerializer)
    def get(self, request: ApiRequest) -> Response:
        """Who can approve."""
        now = reach()
        names = [person.username for person in now.approvers]
        return Response({"approvers": names, "approvals_required": now.quorum, "reachable": now.reachable})


class AdminAction(APIView):
    required_roles = {"POST": (Role.ADMIN,)}


class Grant(AdminAction):
    @extend_schema(request=RolesInput, responses=_AT_ONCE_OR_ASKED)
    def post(self, request: ApiRequest, id: int) -> Response:
        """Grant roles. Any but viewer and auditor makes a request."""
        return _given(id, access.grant_roles(actor_of(request), user_id=id, **body_of(request, RolesInput)))


class Reactivate(AdminAction):
    @extend_schema(request=AccountReasonInput, responses=_AT_ONCE_OR_ASKED)
    def post(self, request: ApiRequest, id: int) -> Response:
        """Reactivate an account. If it has any role but viewer and auditor, this makes a request."""
        body = body_of(request, AccountReasonInput)
        return _given(id, access.reactivate(actor_of(request), user_id=id, **body))


class Revoke(AdminAction):
    @extend_schema(request=RolesInput, responses=ReducedPersonSerializer)
    def post(self, request: ApiRequest, id: int) -> Response:
        """Revoke roles, at once."""
        return _taken(id, access.revoke_roles(actor_of(request), user_id=id, **body_of(request, RolesInput)))


class Deactivate(AdminAction):
    @extend_schema(request=AccountReasonInput, responses=ReducedPersonSerializer)
    def post(self, request: ApiRequest, id: int) -> Response:
        """Deactivate an account, which ends its sessions and tokens."""
        body = body_of(request, AccountReasonInput)
        return _taken(id, access.deactivate(actor_of(request), user_id=id, **body))


def _given(user_id: int, asked: ApprovalRequest | None) -> Response:
    if asked:
        return Response(AccessRequestSerializer(asked).data, 202)
    return Response(PersonSerializer(accounts().get(pk=user_id)).data)


def _taken(user_id: int, warning: str) -> Response:
    return Response({**PersonSerializer(accounts().get(pk=user_id)).data, "warning": warning or None})


class Invitations(ListAPIView):
    """Invitations that have not been accepted, newest first."""

    required_roles = {"GET": (Role.ADMIN, Role.AUDITOR), "POST": (Role.ADMIN,)}
    serializer_class = InvitationSerializer

    def get_queryset(self) -> QuerySet[Invitation]:
        query_of(self.request, StrictSerializer)
        return invitations.open_invitations()

    @extend_schema(request=InvitationInput, responses={201: SentInvitationSerializer})
    def post(self, request: ApiRequest) -> Response:
        """Invite a person."""
        return _answer(invitations.invite(actor_of(request), **body_of(request, InvitationInput)), 201)


class Resend(APIView):
    required_roles = {"POST": (Role.ADMIN,)}

    @extend_schema(request=None, responses=SentInvitationSerializer)
    def post(self, request: ApiRequest, id: int) -> Response:
        """Make a new link. The earlier one stops working."""
        body_of(request, StrictSerializer)
        return _answer(invitations.resend(actor_of(request), invitation_id=id), 200)


class Withdraw(APIView):
    required_roles = {"DELETE": (Role.ADMIN,)}

    @extend_schema(responses={204: None})
    def delete(self, request: ApiRequest, id: int) -> Response:
        """Withdraw an invitation."""
        invitations.withdraw(actor_of(request), invitation_id=id)
        return Response(status=204)


def _answer(sent: invitations.Sent, status: int) -> Response:
    body = {**InvitationSerializer(sent.invitation).data, "link": sent.url}
    return Response(body, status, headers={"Cache-Control": "no-store"})
