"""Signed JSON documents: receipts, manifests and checkpoints.

One key signs them all, so each document names its own `format`, and whoever verifies one checks that too.
"""

import base64
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from approvals.canonical import canonical
from retention.keys import files, keyring
from retention.keys.errors import BadSignature
from retention.keys.public import parse_public_keys, spell


def sign(document: dict[str, Any]) -> dict[str, Any]:
    key = keyring.signing_key()
    value = base64.b64encode(key.sign(canonical(document))).decode()
    return {"document": document, "signature": {"key": spell(key.public_key()), "value": value}}


def verify(signed: Any, public_key: str | None = None) -> dict[str, Any]:
    """The document, or BadSignature. With no key given, any key in this machine's key files will do.

    The database is never asked, since whoever can rewrite it could pin a key of their own.
    """
    match signed:
        case {"document": dict(document), "signature": {"key": str(signer), "value": str(value), **extra}}:
            if extra or len(signed) != 2:
                raise BadSignature("It holds fields that the signature does not cover.")
        case _:
            raise BadSignature("It is not a signed document: it needs a `document` and a `signature`.")
    key = _trusted_key(signer, public_key)
    try:
        key.verify(base64.b64decode(value, validate=True), canonical(document))
    except (InvalidSignature, ValueError):
        raise BadSignature("Its signature does not match: it was changed after it was signed.") from None
    return document


def _trusted_key(signer: str, public_key: str | None) -> Ed25519PublicKey:
    claimed = f"It names the signing key {signer[:72]!a}"
    if public_key is None:
        if (own := files.load().trusted.get(signer)) is None:
            raise BadSignature(f"{claimed}, which is not among this console's keys.")
        return own
    if (given := parse_public_keys(public_key).get(signer)) is None:
        raise BadSignature(f"{claimed}, which is not the key given.")
    return given
