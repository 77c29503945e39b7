"""What a person does, through the test client."""

import base64
import hashlib
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from approvals import decisions, services
from retention.accounts import invitations, second_factor
from retention.accounts.links import digest_of
from retention.audit.models import Entry
from retention.core.actors import Actor, Channel
from tests.support.installation import PASSWORD

NEW_PASSWORD = "a lantern under the stairs"
STRANGER = Actor(Channel.WEB, None, "127.0.0.1")
TOTP_SECRET = base64.b32encode(hashlib.sha1(b"a phone").digest()).decode()


def sign_in(name, password=PASSWORD, client=None, **extra):
    client = client or Client()
    client.answer = client.post(reverse("account_login"), {"login": name, "password": password}, **extra)
    return client


def signed_in_as(client):
    answer = client.get(reverse("accounts:me"))
    return answer.context["account"].username if answer.status_code == 200 else None


def open_link(url, client=None):
    client = client or Client()
    client.answer = client.post(reverse("accounts:link"), {"link": url}, follow=True)
    return client


def choose_password(client, password=NEW_PASSWORD):
    return client.post(reverse("accounts:follow_link"), {"password": password, "again": password})


def link_in(message):
    return re.search(r"http\S+#\S+", message.body).group()


def invited(admin, name, email=None):
    """Invited with no mail server, and accepted."""
    sent = invitations.invite(admin, name=name, email=email or f"{name}@example.com")
    user = invitations.accept_with_password(STRANGER, link_digest=digest_of(sent.url), password=PASSWORD)
    return Actor(Channel.WEB, user, "127.0.0.1", timezone.now())


def approve(actor, request):
    return services.approve(actor, request.pk, digest=decisions.digest(request))


def code(secret=TOTP_SECRET, steps_ahead=0):
    """Computed by another library than the one that checks it."""
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * steps_ahead).decode()


def enrol(actor):
    """Uses up the present code: the next one is `code(steps_ahead=1)`."""
    codes = second_factor.add_totp(actor, secret=TOTP_SECRET, code=code())
    actor.user.refresh_from_db()
    return codes


def entries(action, **filters):
    return list(Entry.objects.filter(action=action, **filters).order_by("id"))


def whole_history():
    return str(list(Entry.objects.values()))
