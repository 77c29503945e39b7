"""Finding, making and recovering accounts, and the steps that the account services share."""

from collections.abc import Iterable

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from approvals.text import is_storable
from retention.accounts.links import give_secret, new_link
from retention.accounts.models import Identity, Invitation, Link, Purpose, RoleGrant, Token, User, about
from retention.accounts.names import clean_email, clean_name, name_key
from retention.accounts.roles import clean_roles, require_host
from retention.audit.actions import CREATE, RESET_SIGN_IN
from retention.audit.recording import change, record
from retention.clocks.services import stamp_now
from retention.core.actors import Actor
from retention.core.errors import invalid

MAX_PASSWORD_LENGTH = 1024


def find(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first() if name.isprintable() else None
    if user is None:
        raise invalid("name", _("No account has this name."))
    return user


def own_account(actor: Actor) -> User:
    """The actor's account as it is now, which may differ from when their request began."""
    user = User.objects.filter(pk=actor.user.pk, is_active=True).first() if actor.user else None
    if user is None:
        raise Forbidden(_("Only a person with an active account can do this."), "not_a_person")
    return user


def check_name_free(name: str) -> None:
    key = name_key(name)
    if user := User.objects.filter(name_key=key).first():
        message = _("The account %(name)s has this name or one that looks like it. Choose another.")
        raise invalid("name", message % {"name": user.username})
    for invited in Invitation.objects.filter(user=None).values_list("name", flat=True):
        if name_key(invited) == key:
            message = _("There is an invitation for %(name)s. Withdraw it, or choose another name.")
            raise invalid("name", message % {"name": invited})


def check_email_free(email: str, *, owner: User | None = None) -> None:
    others = User.objects.exclude(pk=owner.pk) if owner else User.objects.all()
    invitations = Invitation.objects.filter(user=None, email=email)
    if others.filter(email__iexact=email).exists() or invitations.exists():
        raise invalid(
            "email", _("Another account or invitation has this address. One person has one account.")
        )


def add_grants(user: User, roles: Iterable[str]) -> None:
    for role in roles:
        RoleGrant.objects.get_or_create(user=user, role=role, defaults={"granted_at": stamp_now()})


def save_changed(user: User) -> None:
    user.revision += 1
    user.save()


def shut_out(user: User) -> int:
    """End the account's sessions, links and tokens, and save it. Returns how many tokens there were."""
    user.session_epoch += 1
    save_changed(user)
    Link.objects.filter(user=user).delete()
    return Token.objects.filter(user=user).delete()[0]


def accounts() -> QuerySet[User]:
    """Each with its grants, owners, `has_totp` and `has_sso`, in three queries."""
    totp = Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP)
    identity = Identity.objects.filter(user=OuterRef("pk"))
    found = User.objects.annotate(has_totp=Exists(totp), has_sso=Exists(identity))
    return found.prefetch_related("grants", Prefetch("owners", User.objects.order_by("name_key")))


def create_account(
    actor: Actor, *, name: str, roles: Iterable[str], password: str | None, email: str = ""
) -> User:
    """Only the host may, since whoever does this knows the password. With None, the account has none yet."""
    name, roles = clean_name(name), clean_roles(roles)
    email = clean_email(email) if email else ""
    hashed = make_password(None) if password is None else hash_new_password(password, name=name, email=email)
    with change(actor, CREATE, about(None)):
        require_host(actor)
        check_name_free(name)
        if email:
            check_email_free(email)
        user = User.objects.create(username=name, email=email, password=hashed)
        add_grants(user, roles)
        record(actor, CREATE, about(user), after={"name": name, "email": email, "roles": roles})
    return user


def hash_new_password(password: str, *, name: str, email: str) -> str:
    """Slow by design, so call it before taking the console's lock."""
    if len(password) > MAX_PASSWORD_LENGTH or not is_storable(password):
        message = _("Write at most %(limit)d characters, with no control characters.")
        raise invalid("password", message % {"limit": MAX_PASSWORD_LENGTH})
    try:
        validate_password(password, User(username=name, email=email))
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from None
    return make_password(password)


def reset_sign_in(
    actor: Actor,
    *,
    user_id: int,
    password: str | None = None,
    link: bool = False,
    second_factor: bool = False,
    email: str | None = None,
) -> str | None:
    """Ends the account's sessions and tokens.

    With `link`, it also removes the password and the single sign-on identity, and returns a one-time link
    by which the person sets either up again.
    """
    user = User.objects.get(pk=user_id)
    hashed = None if password is None else hash_new_password(password, name=user.username, email=user.email)
    with change(actor, RESET_SIGN_IN, about(user)):
        require_host(actor)
        if user.is_service:
            message = _("A service account never signs in. To end its tokens, deactivate it.")
            raise Conflict(message, "service_account")
        user.refresh_from_db()
        before = _ways_in(user)
        if email is not None:
            user.email, user.email_confirmed = clean_email(email), True
            check_email_free(user.email, owner=user)
        if link:
            _check_link_can_work(user)
            user.set_unusable_password()
            Identity.objects.filter(user=user).delete()
        if hashed:
            user.password = hashed
        if second_factor:
            Authenticator.objects.filter(user=user).delete()
        details = {"password_set": bool(hashed), "link_made": link, "tokens_revoked": shut_out(user)}
        record(actor, RESET_SIGN_IN, about(user), before=before, after=_ways_in(user), details=details)
        return give_secret(new_link(Purpose.SETUP, user=user)) if link else None


def _check_link_can_work(user: User) -> None:
    if not user.is_active:
        raise Conflict(_("This account is deactivated. Reactivate it first."), "deactivated")
    if settings.RETENTION_REQUIRE_SSO and not user.email:
        raise invalid("email", _("Give the address by which the single sign-on provider knows this person."))


def _ways_in(user: User) -> dict[str, str | bool]:
    return {
        "email": user.email,
        "has_password": user.has_usable_password(),
        "has_totp": Authenticator.objects.filter(user=user).exists(),
        "has_sso": Identity.objects.filter(user=user).exists(),
    }
