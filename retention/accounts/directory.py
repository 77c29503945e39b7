"""Accounts as admins and auditors see them."""

from allauth.mfa.models import Authenticator
from django.db.models import Exists, OuterRef, QuerySet

from retention.accounts.models import Identity, User


def accounts() -> QuerySet[User]:
    """Each with its grants, `has_totp` and `has_sso`, in two queries."""
    totp = Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP)
    identity = Identity.objects.filter(user=OuterRef("pk"))
    return User.objects.annotate(has_totp=Exists(totp), has_sso=Exists(identity)).prefetch_related("grants")
