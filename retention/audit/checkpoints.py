"""Signing the chain's head, so that a later rewrite or truncation shows."""

import logging

from django.db import transaction

from retention.audit.breaks import excused_checkpoints
from retention.audit.checkpoint_files import Checkpoint, places, sign_head
from retention.audit.findings import Finding
from retention.audit.models import GENESIS, ChainHead
from retention.audit.proof import first_break, read_head
from retention.audit.signals import about_to_sign, checkpoint_failed
from retention.audit.verifications import report_damage
from retention.core.errors import ExpectedFailure
from retention.storage import calls
from retention.worker import pulse

logger = logging.getLogger(__name__)

HURRY_SECONDS = 2.0


def write_checkpoint() -> Checkpoint | None:
    """The checkpoint that covers the history as it is now, or None, with an alarm, if there can be none.

    Call it outside any transaction: signed entries that were then rolled back would look truncated for ever.
    """
    try:
        return _write()
    except ExpectedFailure as error:
        logger.error("No audit checkpoint was written. %s", error)
        checkpoint_failed.send(None, cause=str(error))
        return None


def try_checkpoint() -> None:
    """For a person who is waiting: gives up soon, and leaves it to the worker to try again and complain."""
    try:
        with calls.hurried(HURRY_SECONDS):
            _write()
    except ExpectedFailure as error:
        logger.warning("This change's checkpoint is left to the worker. %s", error)


def _write() -> Checkpoint | None:
    excused = excused_checkpoints()
    # Files before the head: another machine's newer checkpoint must not make our head look truncated.
    earlier = {
        place.describe(found.name): found
        for place in places()
        if (found := place.newest([name for name in place.names() if name not in excused]))
    }
    with transaction.atomic(durable=True):
        head, stray = read_head()
    newest = max(earlier.values(), key=lambda checkpoint: checkpoint.length, default=None)
    if finding := _contradiction(head, earlier) or _unsigned_break(head, newest) or stray:
        report_damage(finding)
        return None
    if head.length == 0:
        return None
    about_to_sign.send(None)
    checkpoint = newest if newest and newest.length == head.length else sign_head(head)
    # The storage first: a checkpoint in a data folder then tells what the storage must have.
    for place in reversed(places()):
        place.keep(checkpoint)
    return checkpoint


def _contradiction(head: ChainHead, earlier: dict[str, Checkpoint]) -> Finding | None:
    findings = (checkpoint.contradiction(head, file) for file, checkpoint in earlier.items())
    return next(filter(None, findings), None)


def _unsigned_break(head: ChainHead, newest: Checkpoint | None) -> Finding | None:
    """Older entries need no second look: the new hash descends from the one that was signed for them."""
    start, start_hash = (newest.length, newest.hash) if newest else (0, GENESIS)
    return first_break(head, start=start, start_hash=start_hash, progress=_go_on)


def _go_on(position: int) -> None:
    pulse.beat()
    calls.check_hurry()
