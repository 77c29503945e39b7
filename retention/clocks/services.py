"""The host's clock, checked against the job store's. Either may jump, and we cannot tell which one did."""

import socket
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.alerts.services import AlertKind, Wording
from retention.clocks.models import Outage, Reading
from retention.core.times import TOLERANCE
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.interface import JobStore
from retention.worker.chores import Postponed

# A machine that still disagreed would have said so again by then.
_REPORT_STANDS = timedelta(minutes=2)
# Longer than a restart or a failover of the job store.
_BRIEF_OUTAGE = timedelta(minutes=15)
_STORE_SECONDS = 10


class ClockDoubt(Postponed):
    code = "clock_doubt"


def _disagreement(*, machine: str, host: str, store: str) -> Wording:
    text = _(
        "When the clock on %(machine)s read %(host)s, the job store's read %(store)s. Until they agree, "
        "no export, hold or request expires, nothing is pruned, and cleanups go by the earlier clock. "
        "Correct the clock that is wrong, and all of that resumes by itself."
    )
    host, store = (f"{datetime.fromisoformat(at).astimezone(UTC):%Y-%m-%d %H:%M} UTC" for at in (host, store))
    return Wording(
        _("The console's clock and the job store's disagree"),
        text % {"machine": machine, "host": host, "store": store},
    )


def _unreadable() -> Wording:
    text = _(
        "The console cannot check its own clock, so no export, hold or request expires, and nothing is "
        "pruned. Run check_store to see why. All of that resumes when the job store answers."
    )
    return Wording(_("The job store's clock cannot be read"), text)


DISAGREEMENT = AlertKind("clocks_disagree", _disagreement)
UNREADABLE = AlertKind("clock_unreadable", _unreadable, stops_work=False)


def compare(store: JobStore) -> bool:
    """Read both clocks, record them, raise or clear the alert, and say whether they agree."""
    return _agree(_read(store))


def agreed_now() -> datetime:
    """The earlier of two clocks that agree at this moment, for chores that destroy. Raises ClockDoubt.

    A console that has never had a job store has only the host's clock to go by.
    """
    if not settings.RETENTION_STORE_URL and not Reading.objects.exists():
        return timezone.now()
    try:
        with open_store(time_limit=_STORE_SECONDS) as store:
            reading = _read(store)
    except StoreError as error:
        _note_outage()
        raise ClockDoubt(_("The job store's clock cannot be read: %(cause)s") % {"cause": error}) from error
    if not _agree(reading) or DISAGREEMENT.standing():
        raise ClockDoubt(_("The console's clock and the job store's disagree"))
    return min(reading.host, reading.store)


def earliest_now() -> datetime:
    """A time that has passed, even if a clock jumped a second ago. It stands still between agreements."""
    now, last = timezone.now(), Reading.objects.first()
    return min(now, last.store, last.agreed_at or last.host) if last else now


def latest_now() -> datetime:
    """A time that neither clock has passed. A life that is counted from it cannot come out short."""
    now, last = timezone.now(), Reading.objects.first()
    return max(now, last.store, now + (last.store - last.host)) if last else now


def stamp_now() -> datetime:
    """The host's time, unless that may be far behind. For dating what would otherwise be born expired."""
    latest, now = latest_now(), timezone.now()
    return latest if latest - now > TOLERANCE else now


def _note_outage() -> None:
    if settings.RETENTION_STORE_URL:
        outage = Outage.objects.get_or_create(pk=1, defaults={"since": timezone.now()})[0]
        if abs(timezone.now() - outage.since) > _BRIEF_OUTAGE:
            UNREADABLE.report()


def _agree(reading: Reading) -> bool:
    return abs(reading.host - reading.store) <= TOLERANCE


def _read(store: JobStore) -> Reading:
    reading = Reading(store=store.now(), host=timezone.now())
    values = {"host": reading.host, "store": reading.store}
    machine = socket.gethostname()
    if _agree(reading):
        values["agreed_at"] = min(reading.host, reading.store)
        # A machine with the right time must not keep clearing the alert of one with the wrong time.
        if (alert := DISAGREEMENT.standing()) and (
            alert.facts["machine"] == machine
            or abs(reading.store - datetime.fromisoformat(alert.facts["store"])) > _REPORT_STANDS
        ):
            DISAGREEMENT.clear()
    else:
        DISAGREEMENT.report(machine=machine, host=reading.host.isoformat(), store=reading.store.isoformat())
    if not Reading.objects.update(**values):
        Reading.objects.get_or_create(pk=1, defaults=values)
    if Outage.objects.exists():
        Outage.objects.all().delete()
    UNREADABLE.clear()
    return reading


def safe_now(store: JobStore) -> datetime:
    """The earlier of two clocks, so that one running fast cannot make rows look older."""
    return min(store.now(), timezone.now())
