"""The console changes one job store only: the first that it met, until the shell accepts another."""

from dataclasses import asdict
from itertools import takewhile
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.errors import Conflict, Forbidden
from approvals.models import Request
from retention.audit.actions import PIN_STORE, Subject
from retention.audit.models import Entry, Outcome
from retention.audit.recording import change, record, serialized
from retention.core.actors import WORKER, Actor
from retention.store.models import StorePin
from retention.store.rows import StoreIdentity


def pinned() -> StoreIdentity | None:
    pin = StorePin.objects.filter(pk=1).first()
    return StoreIdentity(**pin.identity) if pin else None


def is_pinned(identity: dict[str, Any] | None) -> bool:
    """Whether this recorded identity is the pinned store's, at its present address or an earlier one."""
    pin = StorePin.objects.filter(pk=1).first()
    return pin is not None and identity in (pin.identity, *pin.moved_from)


def is_for_pinned_store(request: Request) -> bool:
    if identity := request.terms.get("store"):
        return is_pinned(identity)
    # One that names no store is for whichever was pinned when it was made, or first after that.
    opened = Entry.objects.filter(subject=f"request:{request.pk}").only("id").order_by("id").first()
    replaced = (
        entry.before for entry in _pinnings().filter(id__gt=opened.id if opened else 0) if entry.details
    )
    return (first := next(replaced, None)) is None or is_pinned(first)


def check_is_for_pinned_store(request: Request) -> None:
    if not is_for_pinned_store(request):
        raise Conflict(_("This request was made for another job store. Make a new one."), "stale_request")


def check_pin(identity: StoreIdentity) -> None:
    if pinned() is None:
        with serialized():
            if pinned() is None:
                _pin(WORKER, identity, earlier=None, moved_from=[])
    if (expected := pinned()) != identity:
        raise Conflict(
            _(
                "The job store is %(found)s, but this console is pinned to %(pinned)s, so it changes "
                "nothing. If that is intended, run check_store --accept in a shell, "
                "and add --moved if it is the same store at a new address."
            )
            % {"found": identity, "pinned": expected},
            "different_store",
        )


def accept(actor: Actor, identity: StoreIdentity, *, moved: bool = False) -> None:
    """With `moved`, all that was agreed for the store before this one holds for this one."""
    with change(actor, PIN_STORE, Subject("store", label=str(identity))):
        if not actor.is_host:
            raise Forbidden(_("Another job store can be accepted only from a shell."), "shell_only")
        pin = StorePin.objects.filter(pk=1).first()
        if pin is None:
            _pin(actor, identity, earlier=None, moved_from=[])
        elif pin.identity != asdict(identity):
            moved_from = [*pin.moved_from, pin.identity] if moved else []
            _pin(actor, identity, earlier=pin.identity, moved_from=moved_from)
        elif moved and (last := _pinnings().last()) and last.before and not is_pinned(last.before):
            # It was accepted as another store, by mistake or before there was a way to say otherwise.
            _pin(actor, identity, earlier=last.before, moved_from=[*pin.moved_from, *_addresses_before(last)])


def _addresses_before(pinning: Entry) -> list[dict[str, Any]]:
    """The store that this pinning replaced, and wherever that had moved from."""
    earlier = _pinnings().filter(id__lt=pinning.id).reverse()
    moves = takewhile(lambda entry: entry.details.get("moved"), earlier)
    return [entry.before for entry in (pinning, *moves) if entry.before]


def _pinnings() -> QuerySet[Entry]:
    return Entry.objects.filter(action=PIN_STORE.code, outcome=Outcome.OK).defer("at").order_by("id")


def _pin(
    actor: Actor, identity: StoreIdentity, *, earlier: dict[str, Any] | None, moved_from: list[dict[str, Any]]
) -> None:
    StorePin(pk=1, identity=asdict(identity), moved_from=moved_from, pinned_at=timezone.now()).save()
    record(
        actor,
        PIN_STORE,
        Subject("store", label=str(identity)),
        before=earlier,
        after=asdict(identity),
        details={"moved": earlier in moved_from} if earlier else None,
    )
