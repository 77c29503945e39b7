from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from retention.accounts.models import Token
from retention.core.actors import Actor, Channel
from tests.support.factories import UserFactory


def person(name, *roles, **fields) -> Actor:
    return Actor(Channel.WEB, UserFactory(username=name, roles=roles, **fields), "127.0.0.1", timezone.now())


def browser_of(actor) -> Client:
    client = Client()
    client.force_login(actor.user)
    return client


def api_of(actor) -> APIClient:
    client = APIClient()
    client.default_format = "json"
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {Token.objects.create(actor.user, label='Tests')[1]}")
    return client
