"""The console changes one job store only: the first that it met, until the shell accepts another."""

from dataclasses import asdict

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.audit.actions import Subject
from retention.audit.recording import change, record, serialized
from retention.core.actors import WORKER, Actor
from retention.core.errors import Conflict, Forbidden
from retention.policies.audit_actions import PIN_STORE
from retention.policies.models import StorePin
from retention.store.rows import StoreIdentity


def pinned() -> StoreIdentity | None:
    pin = StorePin.objects.filter(pk=1).first()
    return StoreIdentity(**pin.identity) if pin else None


def check_pin(identity: StoreIdentity) -> None:
    if pinned() is None:
        with serialized():
            if pinned() is None:
                _pin(WORKER, identity)
    if (expected := pinned()) != identity:
        raise Conflict(
            _(
                "The job store is %(found)s, but this console is pinned to %(pinned)s, so it changes "
                "nothing. If that is intended, run check_store --accept in a shell."
            )
            % {"found": identity, "pinned": expected},
            "different_store",
        )


def accept(actor: Actor, identity: StoreIdentity) -> None:
    with change(actor, PIN_STORE, Subject("store", label=str(identity))):
        if not actor.is_host:
            raise Forbidden(_("Another job store can be accepted only from a shell."), "shell_only")
        if pinned() != identity:
            _pin(actor, identity)


def _pin(actor: Actor, identity: StoreIdentity) -> None:
    earlier = pinned()
    StorePin(pk=1, identity=asdict(identity), pinned_at=timezone.now()).save()
    record(
        actor,
        PIN_STORE,
        Subject("store", label=str(identity)),
        before=asdict(earlier) if earlier else None,
        after=asdict(identity),
    )
