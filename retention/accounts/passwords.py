from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.accounts.models import User
from retention.core.errors import invalid

MAX_PASSWORD_LENGTH = 1024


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
