from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from approvals import decisions
from approvals.models import Request
from retention.accounts.models import Invitation, Role, User
from retention.accounts.roles import granted
from retention.web.api.parsing import StrictSerializer

_ROLES = serializers.ListField(child=serializers.ChoiceField(Role.values))


class PersonSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField(source="username")
    email = serializers.CharField(allow_blank=True)
    active = serializers.BooleanField(source="is_active")
    roles = serializers.SerializerMethodField()
    has_password = serializers.BooleanField(source="has_usable_password")
    has_totp = serializers.BooleanField()
    has_sso = serializers.BooleanField()
    created_at = serializers.DateTimeField(source="date_joined")
    last_sign_in_at = serializers.DateTimeField(source="last_login", allow_null=True)

    @extend_schema_field(_ROLES)
    def get_roles(self, user: User) -> list[str]:
        return granted(user)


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
    state = serializers.SerializerMethodField(help_text="sending, retrying, sent, shown or expired")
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
