"""Whether this console may delete, and write to the export storage.

A copy of the console, or one restored from a backup, does not know the newest holds. Two signs show it: the
environment's name is not the pinned one, or there is a checkpoint that this history does not contain.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.utils.translation import gettext as _

from retention.audit.breaks import excused_checkpoints
from retention.audit.checkpoint_files import DataFolder, PlaceUnreachable, not_in_history, stored_names
from retention.audit.models import Entry
from retention.core.errors import ExpectedFailure
from retention.installation import markers, problems
from retention.installation.models import Console
from retention.installation.problems import DeletionStopped
from retention.storage import calls
from retention.worker import pulse

# Comparing more checkpoints than this before every file would slow a run. Each slice still compares them all.
_MANY_CHECKPOINTS = 100
_RELIED_ON_SECONDS = 10
_compared_at: dict[str, float] = {}  # by the id of the storage's marker


def check_may_delete(*, exporting: bool) -> None:
    """Looks afresh, and raises or clears the alert, so call it outside any transaction.

    A run that exports nothing waits for the storage too. Without it, it cannot tell that it is no restored
    backup, and what it deleted would have no copy.
    """
    try:
        check_may_write(afresh=True)
    except DeletionStopped as stop:
        _show(stop)
        if not exporting and stop.kind in problems.ABOUT_THE_STORAGE:
            why = _("Even without an export, only the storage can show that this console is up to date.")
            stop.args = (f"{stop} {why}",)
        raise
    _show(None)


def check_may_write(*, afresh: bool = False) -> None:
    """Before anything is written to the storage or removed from it. Marks the storage if it is ours."""
    with _reaching():
        console, name = this_console(), settings.RETENTION_ENVIRONMENT
        if console.environment != name:
            raise DeletionStopped(problems.RENAMED, pinned=console.environment, name=name)
        _check_checkpoints(console, [console.stranger] if console.stranger else [])
        marker = _our_marker(console)
        if not afresh and marker and marker.id == console.marker and _compared_lately(marker):
            return
        stored = stored_names()
        _check_checkpoints(console, [*stored, *DataFolder().names()])
        _recognise(console, marker)
        marker = marker or markers.write(name)
        newest = max(set(stored) - excused_checkpoints(), default=console.checkpoint)
        _remember(console, marker=marker.id, storage=calls.location(), checkpoint=newest)
        if len(stored) > _MANY_CHECKPOINTS:
            _compared_at[marker.id] = time.monotonic()


def check_storage_is_there() -> None:
    """Before a file counts as missing, written or removed. Writes nothing to the storage."""
    with _reaching():
        console = this_console()
        _recognise(console, _our_marker(console))


def look_after_migrating() -> None:
    """So that the name is pinned before anyone can copy the console, and a restored one shows at once."""
    with suppress(ExpectedFailure):
        # A shell may lack the name that the services have. Then the first of them to look pins it.
        if not settings.RETENTION_ENVIRONMENT and (not Entry.objects.exists() or last_signed_as()):
            return
        try:
            check_may_write(afresh=True)
        except DeletionStopped as stop:
            # The machine that migrates may be the only one without the storage.
            if stop.kind not in problems.ABOUT_THE_STORAGE:
                _show(stop)


def this_console() -> Console:
    """The first to ask pins the name. One that an earlier release signed checkpoints with comes first."""
    if console := Console.objects.first():
        return console
    name = settings.RETENTION_ENVIRONMENT
    signed_as = last_signed_as()
    pinned = signed_as if name and signed_as is not None else name
    return Console.objects.get_or_create(pk=1, defaults={"environment": pinned})[0]


def last_signed_as() -> str | None:
    names = DataFolder().names()
    newest = DataFolder().newest(list(set(names) - set(not_in_history(names))))
    return newest.environment if newest else None


def strangers_among(checkpoints: list[str]) -> list[str]:
    """Those that the history does not contain and that nobody has answered for, oldest first."""
    missing = not_in_history(checkpoints)
    return sorted(set(missing) - excused_checkpoints()) if missing else []


def _check_checkpoints(console: Console, names: list[str]) -> None:
    if strangers := strangers_among(names):
        _remember(console, stranger=strangers[-1])
        raise DeletionStopped(problems.RESTORED, checkpoint=strangers[-1])


def _compared_lately(marker: markers.Marker) -> bool:
    return marker.id in _compared_at and time.monotonic() - _compared_at[marker.id] < _RELIED_ON_SECONDS


def _our_marker(console: Console) -> markers.Marker | None:
    pulse.beat()
    marker = markers.read()
    if marker and marker.environment != console.environment:
        storage = calls.location()
        raise DeletionStopped(problems.FOREIGN_STORAGE, storage=storage, owner=marker.environment)
    return marker


def _recognise(console: Console, marker: markers.Marker | None) -> None:
    if not markers.is_our_storage(console, marker):
        raise DeletionStopped(problems.MISSING_STORAGE, storage=calls.location())


def _remember(console: Console, **values: str) -> None:
    if changed := {name: value for name, value in values.items() if getattr(console, name) != value}:
        Console.objects.filter(pk=console.pk).update(**changed)


def _show(stop: DeletionStopped | None) -> None:
    for kind in problems.ALL:
        if stop and stop.kind is kind:
            kind.report(**stop.facts)
        else:
            kind.clear()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (calls.StorageFailure, PlaceUnreachable) as failure:
        raise DeletionStopped(problems.UNUSABLE_STORAGE, cause=str(failure)) from failure
