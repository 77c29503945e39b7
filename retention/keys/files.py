"""The two files that hold the secret keys, oldest first, in forms that `age` and `openssl` read."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyrage
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from django.conf import settings
from django.utils.translation import gettext_noop
from filelock import FileLock
from pyrage.x25519 import Identity

from retention.core.durable import make_folder, write_durably
from retention.keys.errors import KeyProblem
from retention.keys.public import PEM_BLOCK, as_pem, parse_public_key, spell

ENCRYPTION_FILE = "age-identities.txt"
SIGNING_FILE = "signing-keys.pem"


@dataclass(frozen=True, repr=False)
class Keyring:
    """Secret keys by their public halves."""

    encryption: dict[str, Identity]
    signing: dict[str, Ed25519PrivateKey]
    trusted: dict[str, Ed25519PublicKey]  # those of `signing`, and of signing keys that were lost


def folder() -> Path:
    return Path(settings.RETENTION_KEYS_DIR)


def load() -> Keyring:
    """Read on every call, so that files copied in after a rotation count without a restart."""
    return Keyring(_identities(_read(ENCRYPTION_FILE)), *_signing_keys(_read(SIGNING_FILE)))


def add_keys() -> None:
    """Append one new key to each file."""
    identity, signing_key = Identity.generate(), Ed25519PrivateKey.generate()
    pem = signing_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    additions = {
        ENCRYPTION_FILE: f"# public key: {identity.to_public()}\n{identity}\n",
        SIGNING_FILE: f"# public key: {spell(signing_key.public_key())}\n{pem.decode()}",
    }
    _append(additions)


def add_public_key(public_key: str) -> None:
    """Go on trusting what a lost signing key signed."""
    _append({SIGNING_FILE: f"# lost key: {public_key}\n{as_pem(parse_public_key(public_key))}"})


def _append(additions: dict[str, str]) -> None:
    try:
        make_folder(folder())
        with FileLock(folder() / ".lock", mode=0o600):
            for name, addition in additions.items():
                text = f"{_read(name).rstrip()}\n{addition}".lstrip()
                write_durably(folder() / name, text.encode())
    except OSError as error:
        raise KeyProblem(
            gettext_noop("Keys cannot be written to %(path)s: %(cause)s.")
            % {"path": folder(), "cause": error.strerror}
        ) from error


def _read(name: str) -> str:
    try:
        return (folder() / name).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise KeyProblem(
            gettext_noop("The key file %(path)s cannot be read: %(cause)s.")
            % {"path": folder() / name, "cause": error.strerror}
        ) from error
    except UnicodeDecodeError:
        raise _damaged(name) from None


@lru_cache(maxsize=1)
def _identities(text: str) -> dict[str, Identity]:
    lines = (line.strip() for line in text.splitlines())
    try:
        identities = [Identity.from_str(line) for line in lines if line and not line.startswith("#")]
    except pyrage.IdentityError:
        raise _damaged(ENCRYPTION_FILE) from None
    return {str(identity.to_public()): identity for identity in identities}


@lru_cache(maxsize=1)
def _signing_keys(text: str) -> tuple[dict[str, Ed25519PrivateKey], dict[str, Ed25519PublicKey]]:
    keys = [_parse_pem(block) for block in PEM_BLOCK.findall(text)]
    secret = {spell(key.public_key()): key for key in keys if isinstance(key, Ed25519PrivateKey)}
    public = [key.public_key() if isinstance(key, Ed25519PrivateKey) else key for key in keys]
    return secret, {spell(key): key for key in public}


def _parse_pem(block: str) -> Ed25519PrivateKey | Ed25519PublicKey:
    try:
        if block.startswith("-----BEGIN PUBLIC"):
            return parse_public_key(block)
        key = serialization.load_pem_private_key(block.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm, KeyProblem):
        raise _damaged(SIGNING_FILE) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise _damaged(SIGNING_FILE)
    return key


def _damaged(name: str) -> KeyProblem:
    return KeyProblem(
        gettext_noop("The key file %(path)s is damaged. Put back a copy from your backup.")
        % {"path": folder() / name}
    )
