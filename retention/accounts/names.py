"""Names and addresses: an approver must be able to tell any two accounts apart at a glance."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from retention.core.errors import invalid

MAX_NAME_LENGTH = 64
MAX_EMAIL_LENGTH = 254
# ASCII alone, so that no letter of another script can stand in for a Latin one.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]*")
_ALIKE = str.maketrans("01i5", "olls", "._@+-")


def name_key(name: str) -> str:
    """The same for names that differ only in case, punctuation or characters that look alike."""
    return name.lower().translate(_ALIKE).replace("rn", "m").replace("vv", "w")


def clean_name(name: str) -> str:
    name = name.strip()
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        message = _(
            "Write up to %(limit)d Latin letters, digits and . _ @ + -, starting with a letter or a digit."
        )
        raise invalid("name", message % {"limit": MAX_NAME_LENGTH})
    return name


def clean_email(email: str) -> str:
    email = email.strip().lower()
    if len(email) <= MAX_EMAIL_LENGTH and email.isascii() and email.isprintable() and '"' not in email:
        try:
            validate_email(email)
        except ValidationError:
            pass
        else:
            return email
    raise invalid("email", _("Write one address in Latin letters, such as name@example.com."))


def mailbox(email: str) -> str:
    """The same for addresses that many mail servers deliver to one person."""
    local, _at, domain = email.lower().rpartition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"
