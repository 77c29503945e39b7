"""How a public signing key is written down and read back."""

import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from retention.keys.errors import KeyProblem

_SHORT_FORM = re.compile(r"(?:ed25519:)?([0-9a-f]{64})", re.IGNORECASE)
PEM_BLOCK = re.compile(r"-----BEGIN .*?-----END [A-Z ]+-----", re.DOTALL)


def spell(key: Ed25519PublicKey) -> str:
    return f"ed25519:{key.public_bytes_raw().hex()}"


def as_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def parse_public_keys(text: str) -> dict[str, Ed25519PublicKey]:
    """One key, or several as `public_key --all` prints them, by their short forms."""
    spellings = PEM_BLOCK.findall(text) or re.split(r"(?<=\S)\s+(?=ed25519:)", text)
    return {spell(key): key for key in map(parse_public_key, spellings)}


def parse_public_key(text: str) -> Ed25519PublicKey:
    """Takes the short form, even when a printed page has wrapped it, or PEM."""
    if short := _SHORT_FORM.fullmatch("".join(text.split())):
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(short[1]))
    try:
        key = load_pem_public_key(text.strip().encode(errors="replace"))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise KeyProblem(
            "That is not a public signing key. Give what `retention-console public_key` prints: "
            "ed25519: and 64 hexadecimal digits, or its PEM form."
        )
    return key
