"""Whether a worker is at work. A cluster can look alive and run nothing, so only a task that ran counts."""

import logging
import os
import socket
from datetime import datetime, timedelta

from django.db import DatabaseError, InterfaceError
from django.db.models import Max
from django.utils import timezone

from retention.core.times import TOLERANCE, not_within
from retention.worker.models import Heartbeat

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5
# A heartbeat may queue behind a few run slices.
_ALIVE_FOR = timedelta(seconds=45)


def _machine() -> str:
    return f"{socket.gethostname()[:100]}:"


def cluster_name(process_group: int) -> str:
    return f"{_machine()}{process_group}"


def write_heartbeat() -> None:
    try:
        Heartbeat(cluster=cluster_name(os.getpgrp()), at=timezone.now()).save()
    except (DatabaseError, InterfaceError):
        logger.warning("The heartbeat could not be written to the console database.")


def last_heartbeat() -> datetime | None:
    return Heartbeat.objects.filter(at__lte=timezone.now() + TOLERANCE).aggregate(last=Max("at"))["last"]


def live_clusters(*, on_this_machine: bool = False) -> int:
    live = Heartbeat.objects.filter(stopped=False).exclude(not_within("at", _ALIVE_FOR))
    return (live.filter(cluster__startswith=_machine()) if on_this_machine else live).count()


def is_alive() -> bool:
    return live_clusters() > 0
