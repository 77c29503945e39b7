"""Keeping a small secret, such as what someone searches for, in the console database but not in clear."""

from typing import Any

import orjson
import pyrage
from django.utils.translation import gettext_noop
from pyrage.x25519 import Recipient

from retention.keys import files
from retention.keys.errors import KeyProblem
from retention.keys.keyring import current_pin

_PADDED_TO = 256  # or its length would show


def seal(value: Any) -> bytes:
    """Anything that JSON can hold."""
    plain = orjson.dumps(value)
    plain += b" " * (-len(plain) % _PADDED_TO)
    return pyrage.encrypt(plain, [Recipient.from_str(current_pin().encryption_key)])


def unseal(sealed: bytes | memoryview) -> Any:
    """With any key in this machine's file, so a rotation in between does no harm."""
    try:
        return orjson.loads(pyrage.decrypt(bytes(sealed), list(files.load().encryption.values())))
    except pyrage.DecryptError:
        message = gettext_noop("No key in %(path)s opens what was stored.")
        raise KeyProblem(message % {"path": files.folder() / files.ENCRYPTION_FILE}) from None
