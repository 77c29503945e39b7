"""`Authorization: Bearer TOKEN`."""

import re
from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from knox.auth import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from retention.accounts.models import Token, User

_WELL_FORMED = re.compile(rb"\w{1,128}")
# Noting every use would turn each read of the API into a write.
_USE_NOTED_EVERY = timedelta(minutes=10)


class BearerTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, token: bytes) -> tuple[User, Token]:
        if not _WELL_FORMED.fullmatch(token):
            raise AuthenticationFailed(_("Invalid token."))
        user, found = super().authenticate_credentials(token)
        now = timezone.now()
        if found.last_used_at is None or abs(now - found.last_used_at) > _USE_NOTED_EVERY:
            Token.objects.filter(pk=found.pk).update(last_used_at=now)
        return user, found

    def _cleanup_token(self, auth_token: Token) -> bool:
        """Only says whether it has expired. knox would also delete it, on the word of one clock."""
        return auth_token.expiry is not None and auth_token.expiry <= timezone.now()


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerTokenAuthentication
    name = "bearerToken"
    priority = 1  # over the library's own description of knox

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
