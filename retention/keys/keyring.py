"""Which keys are in use. The files hold the secrets, and the console database says which of them count."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.utils import timezone
from pyrage.x25519 import Identity

from retention.keys import files
from retention.keys.errors import KeyProblem
from retention.keys.models import KeyPin


def ensure_keys() -> None:
    """Give a new console database its keys: those already in the folder, or else new ones.

    Once any are pinned this does nothing. New keys could not open what the pinned ones encrypted.
    """
    if KeyPin.objects.exists():
        return
    keyring = files.load()
    if not (keyring.encryption and keyring.signing):
        files.add_keys()
    KeyPin.objects.get_or_create(generation=1, defaults={**newest_keys(), "pinned_at": timezone.now()})


def check_keys() -> None:
    """Raise KeyProblem unless this machine holds every pinned key."""
    current_pin()
    if lacking := pins_without_keys():
        raise _not_here(lacking[0])


def pins_without_keys() -> list[KeyPin]:
    keyring = files.load()
    return [
        pin
        for pin in KeyPin.objects.filter(lost_at=None)
        if pin.encryption_key not in keyring.encryption or pin.signing_key not in keyring.signing
    ]


def newest_keys() -> dict[str, str]:
    """The public halves of the last key in each file, by the name of their field in a pin."""
    keyring = files.load()
    return {
        "encryption_key": next(reversed(keyring.encryption), ""),
        "signing_key": next(reversed(keyring.signing), ""),
    }


def current_pin() -> KeyPin:
    if pin := KeyPin.objects.last():
        return pin
    raise KeyProblem("The console has no keys yet. Run `retention-console migrate`.")


def encryption_key() -> Identity:
    pin = current_pin()
    if (identity := files.load().encryption.get(pin.encryption_key)) is None:
        raise _not_here(pin)
    return identity


def signing_key() -> Ed25519PrivateKey:
    pin = current_pin()
    if (key := files.load().signing.get(pin.signing_key)) is None:
        raise _not_here(pin)
    return key


def _not_here(pin: KeyPin) -> KeyProblem:
    return KeyProblem(
        f"{files.folder()} lacks the keys that the console database pins ({pin}, {pin.encryption_key}). "
        f"Copy {files.ENCRYPTION_FILE} and {files.SIGNING_FILE} there from another machine or a backup. "
        "If every copy is lost, run `retention-console rotate_keys --give-up-lost`."
    )
