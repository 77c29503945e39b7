"""The token's own account. These routes need no role, and none of them makes a new way to sign in."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from retention.accounts import tokens
from retention.accounts.api.serializers import PersonSerializer, TokenSerializer
from retention.accounts.directory import accounts
from retention.accounts.models import Token
from retention.accounts.register import own_account
from retention.web.access import actor_of
from retention.web.api.parsing import StrictSerializer, query_of


class Me(APIView):
    required_roles = {"GET": ()}

    @extend_schema(responses=PersonSerializer)
    def get(self, request: Request) -> Response:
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
    def delete(self, request: Request, id: int) -> Response:
        """Revoke one of your tokens."""
        tokens.revoke_token(actor_of(request), token_id=id)
        return Response(status=204)
