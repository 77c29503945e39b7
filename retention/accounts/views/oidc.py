"""The OpenID Connect exchange, which is allauth's."""

from functools import partial
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError
from django.conf import settings
from django.http import HttpRequest

from retention.accounts.identities import Claims
from retention.accounts.views import sso
from retention.core.deadline import within

# For each call to the provider, for which a person and a thread of the web server wait.
DEADLINE_SECONDS = 5


class ProviderAdapter(DefaultSocialAccountAdapter):
    """Takes over once the provider has answered, so allauth never signs up, links or matches by email."""

    def list_apps(self, request: HttpRequest, provider: Any = None, client_id: Any = None) -> list[SocialApp]:
        app = SocialApp(
            provider="openid_connect",
            provider_id=sso.PROVIDER_ID,
            client_id=settings.RETENTION_OIDC_CLIENT_ID,
            secret=settings.RETENTION_OIDC_CLIENT_SECRET,
            settings={
                "server_url": settings.RETENTION_OIDC_ISSUER.rstrip("/"),
                "oauth_pkce_enabled": True,
                "fetch_userinfo": False,
            },
        )
        return [app]

    def get_requests_session(self) -> Any:
        session = super().get_requests_session()
        request = session.request
        session.request = lambda *args, **kwargs: within(DEADLINE_SECONDS, partial(request, *args, **kwargs))
        return session

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        id_token = sociallogin.account.extra_data.get("id_token")
        if id_token is None:
            raise ImmediateHttpResponse(sso.provider_failed(request, "no ID token"))
        state = sociallogin.state
        raise ImmediateHttpResponse(sso.arrive(request, Claims.of(id_token), state["data"], state["next"]))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, **kwargs: Any
    ) -> None:
        # Never the exception's text, which may quote a token.
        if exception:
            cause = type(exception.__cause__ or exception).__name__
        elif "state" not in kwargs["extra_context"]:
            cause = sso.UNEXPECTED
        elif error == AuthError.CANCELLED:
            cause = "cancelled"
        else:
            cause = f"the provider answered {request.GET.get('error', '')[:60]!r}"
        raise ImmediateHttpResponse(sso.provider_failed(request, cause))
