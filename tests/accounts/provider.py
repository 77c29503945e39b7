"""A real OpenID Connect provider on loopback."""

import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import requests
from django.test import Client
from django.urls import reverse
from oidc_provider_mock import run_server_in_thread


class Provider:
    def __init__(self, url):
        self.url = url

    def know(self, subject, **claims):
        """From now on, this subject's ID token has these claims. The provider fills in a missing
        `auth_time` itself, so only None takes that one away."""
        claims = {"auth_time": int(time.time()), **claims}
        requests.put(f"{self.url}/users/{subject}", json=claims, timeout=10).raise_for_status()

    def answer(self, client, form, intent="sign_in", to="/"):
        """Leaves for the provider, and returns the address that it sends the browser back to."""
        leaving = client.post(reverse("accounts:sso"), {"intent": intent, "next": to}, HTTP_HOST="localhost")
        assert leaving.url.startswith(self.url)
        self.asked = {name: values[0] for name, values in parse_qs(urlsplit(leaving.url).query).items()}
        return requests.post(leaving.url, form, allow_redirects=False, timeout=10).headers["Location"]

    def visit(self, subject, client=None, **errand):
        client = client or Client()
        client.answer = client.get(self.answer(client, {"sub": subject}, **errand), HTTP_HOST="localhost")
        return client


@contextmanager
def running_provider(settings):
    with run_server_in_thread() as server:
        settings.RETENTION_OIDC_ISSUER = f"http://localhost:{server.server_port}"
        settings.RETENTION_OIDC_CLIENT_ID, settings.RETENTION_OIDC_CLIENT_SECRET = "console", "client-secret"
        yield Provider(settings.RETENTION_OIDC_ISSUER)
