from datetime import timedelta

import factory
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from retention.accounts.models import RoleGrant, Token, User
from retention.core.actors import Actor, Channel

PASSWORD = "correct horse battery staple"


class UserFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = User
        skip_postgeneration_save = True

    username = factory.Sequence(lambda n: f"user{n}")
    email = factory.LazyAttribute(lambda user: f"{user.username}@example.com")
    password = factory.django.Password(PASSWORD)

    @factory.post_generation
    def roles(self, create, roles, **kwargs):
        for role in roles or ():
            RoleGrant.objects.create(user=self, role=role, granted_at=timezone.now() - timedelta(days=1))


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
