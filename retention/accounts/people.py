"""Making an account from the shell."""

from collections.abc import Iterable

from django.contrib.auth.hashers import make_password

from retention.accounts import register
from retention.accounts.audit_actions import CREATE, about
from retention.accounts.models import User
from retention.accounts.names import clean_email, clean_name
from retention.accounts.passwords import hash_new_password
from retention.accounts.roles import clean_roles, require_host
from retention.audit.recording import change, record
from retention.core.actors import Actor


def create_account(
    actor: Actor, *, name: str, roles: Iterable[str], password: str | None, email: str = ""
) -> User:
    """Only the host may, since whoever does this knows the password. With None, the account has none yet."""
    name, roles = clean_name(name), clean_roles(roles)
    email = clean_email(email) if email else ""
    hashed = make_password(None) if password is None else hash_new_password(password, name=name, email=email)
    with change(actor, CREATE, about(None)):
        require_host(actor)
        register.check_name_free(name)
        if email:
            register.check_email_free(email)
        user = User.objects.create(username=name, email=email, password=hashed)
        register.add_grants(user, roles)
        record(actor, CREATE, about(user), after={"name": name, "email": email, "roles": roles})
    return user
