"""Switching to new keys. The old ones stay in the key files, so all that they made still opens.

It records the rotation, so it alone in `keys` imports the audit history.
"""

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from retention.audit.actions import PREPARE_KEYS, ROTATE_KEYS, Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.keys import files, keyring
from retention.keys.models import KeyPin


def prepare_keys(actor: Actor) -> None:
    """Add the next keys to this machine's files, unused, so that every machine can have them beforehand."""
    with change(actor, PREPARE_KEYS, Subject("key")):
        _require_shell(actor)
        keyring.check_keys()
        record(actor, PREPARE_KEYS, _subject(keyring.current_pin().generation + 1), after=_next_keys())


def rotate_keys(actor: Actor, *, give_up_lost: bool = False) -> KeyPin:
    """Use the prepared keys from now on, or new ones if there are none."""
    with change(actor, ROTATE_KEYS, Subject("key")):
        _require_shell(actor)
        lost = _give_up_lost_keys() if give_up_lost else []
        keyring.check_keys()
        old, new_keys = keyring.current_pin(), _next_keys()
        new = KeyPin.objects.create(generation=old.generation + 1, pinned_at=timezone.now(), **new_keys)
        record(
            actor,
            ROTATE_KEYS,
            _subject(new.generation),
            before={"encryption_key": old.encryption_key, "signing_key": old.signing_key},
            after=new_keys,
            details={"lost_generations": lost} if lost else None,
        )
    return new


def _give_up_lost_keys() -> list[int]:
    if not (lost := keyring.pins_without_keys()):
        raise Conflict(_("No key is lost: this machine has them all."), "no_key_lost")
    for pin in lost:
        if pin.signing_key not in files.load().trusted:
            files.add_public_key(pin.signing_key)
        pin.lost_at = timezone.now()
        pin.save(update_fields=["lost_at"])
    return [pin.generation for pin in lost]


def _next_keys() -> dict[str, str]:
    newest = keyring.newest_keys()
    used = Q(encryption_key=newest["encryption_key"]) | Q(signing_key=newest["signing_key"])
    if not all(newest.values()) or KeyPin.objects.filter(used).exists():
        files.add_keys()
    return keyring.newest_keys()


def _require_shell(actor: Actor) -> None:
    if not actor.is_host:
        raise Forbidden(_("Keys can be changed only from a shell."), "shell_only")


def _subject(generation: int) -> Subject:
    return Subject("key", generation, f"generation {generation}")
