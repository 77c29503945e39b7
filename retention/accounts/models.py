from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _
from knox.models import AbstractAuthToken

from retention.accounts.names import name_key
from retention.audit.actions import (
    Subject,
)
from retention.notifications.problems import in_words


class Role(models.TextChoices):
    VIEWER = "viewer", _("Viewer")
    OPERATOR = "operator", _("Operator")
    APPROVER = "approver", _("Approver")
    AUDITOR = "auditor", _("Auditor")
    PAYLOAD_READER = "payload_reader", _("Payload reader")
    ADMIN = "admin", _("Admin")


class User(AbstractUser):  # type: ignore[django-manager-missing]  # knox, which declares Token.user, is untyped
    """Deactivated, never deleted. Django's `is_superuser`, groups and permissions give no right here.

    An invitation becomes a user only when it is accepted, so nothing can be granted to it before that.
    """

    name_key = models.CharField(max_length=150, unique=True, editable=False)
    # False while nobody has shown that they read this address. Such an address cannot reset the password.
    email_confirmed = models.BooleanField(default=True)
    # Raised by every change to the account, which makes a pending request about it stale.
    revision = models.PositiveIntegerField(default=0)
    # Raised to end all of the account's sessions.
    session_epoch = models.PositiveIntegerField(default=0)
    # A pipeline's account. It has tokens only, and no role.
    is_service = models.BooleanField(default=False, db_default=False)
    # Of a service account: everyone who can make it act, and so cannot decide its requests.
    owners = models.ManyToManyField("self", symmetrical=False, related_name="service_accounts")

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.name_key = name_key(self.username)
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("accounts:person", args=[self.pk])

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        state = f"{self.password}:{self.session_epoch}"
        return salted_hmac("retention.accounts.session", state, secret, algorithm="sha256").hexdigest()


class RoleGrant(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="grants")
    role = models.CharField(max_length=20, choices=Role)
    granted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "role"], name="one_grant_per_role")]

    def __str__(self) -> str:
        return f"{self.role} for user {self.user_id}"


class InvitationState(models.TextChoices):
    SENDING = "sending", _("Waiting for the worker to send it")
    RETRYING = "retrying", _("The mail server failed. Trying again")
    REFUSED = "refused", _("Not delivered")
    SENT = "sent", _("Sent")
    SHOWN = "shown", _("Link shown to the admin")
    EXPIRED = "expired", _("Expired")


class Invitation(models.Model):
    """Kept after it is accepted, as the record of where the account came from."""

    name = models.CharField(max_length=150)
    email = models.EmailField()
    roles = models.JSONField(default=list)
    inviter = models.ForeignKey(User, models.PROTECT, related_name="+")  # chose the name and the address
    sender = models.ForeignKey(User, models.PROTECT, related_name="+")  # made the latest link
    link_shown = models.BooleanField(default=False)  # to the sender, because there was no mail server
    created_at = models.DateTimeField(default=timezone.now)
    user = models.OneToOneField(User, models.PROTECT, null=True, related_name="invitation")

    def __str__(self) -> str:
        return f"invitation for {self.name}"

    @property
    def state(self) -> InvitationState:
        """Of an invitation that has not been accepted."""
        if self.link.expires_at <= timezone.now():
            return InvitationState.EXPIRED
        if self.link.mail_due_at:
            return InvitationState.RETRYING if self.link.mail_failures else InvitationState.SENDING
        if self.link.mail_problem:
            return InvitationState.REFUSED
        return InvitationState.SHOWN if self.link_shown else InvitationState.SENT


class Purpose(models.TextChoices):
    INVITATION = "invitation"
    RESET = "reset"  # a new password, by the person's own email
    SETUP = "setup"  # a new password or single sign-on, from the shell
    EMAIL = "email"  # confirms an address


class Link(models.Model):
    """A one-time link. Only its secret's digest is stored, and none until the link is mailed or shown."""

    purpose = models.CharField(max_length=12, choices=Purpose)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="links")
    invitation = models.OneToOneField(Invitation, models.CASCADE, null=True, related_name="link")
    email = models.EmailField(blank=True)
    language = models.CharField(max_length=15)
    digest = models.CharField(max_length=64, blank=True, db_index=True)
    expires_at = models.DateTimeField()
    mail_due_at = models.DateTimeField(null=True)  # None once there is nothing left to send
    mail_failures = models.PositiveIntegerField(default=0)
    mail_problem = models.CharField(max_length=200, blank=True)  # why the last attempt failed

    def __str__(self) -> str:
        return f"{self.purpose} link {self.pk}"

    @property
    def why_not_delivered(self) -> str:
        return in_words(self.mail_problem)


class Identity(models.Model):
    """The single sign-on identity that opens an account."""

    user = models.OneToOneField(User, models.PROTECT, related_name="identity")
    # A digest of issuer and subject, which are case-sensitive where SQL Server's comparison is not.
    key = models.CharField(max_length=64, unique=True)
    address = models.EmailField()  # as the provider gave it when it was connected
    connected_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"identity of user {self.user_id}"


class Token(AbstractAuthToken):
    id = models.BigAutoField(primary_key=True)
    digest = models.CharField(max_length=128, unique=True)
    label = models.CharField(max_length=80)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.label


class CacheEntry(models.Model):
    """Rate limits and used one-time codes, shared by every web process."""

    key = models.CharField(max_length=64, primary_key=True)
    value = models.TextField()
    written_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return self.key


def about(user: User | None) -> Subject:
    return Subject("account", user.pk, user.username) if user else Subject("account")


def about_invitation(invitation: Invitation) -> Subject:
    return Subject("invitation", invitation.pk, invitation.name)


def about_token(token: Token) -> Subject:
    return Subject("token", token.pk, f"{token.label} ({token.user.username})", f"account:{token.user_id}")
