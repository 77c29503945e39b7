"""django-q2's ORM broker, fitted to tasks that are only wake-up calls."""

import logging
import time
import uuid
from typing import Any

from django import db
from django.db.models import QuerySet
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from retention.worker import link
from retention.worker.health import HEARTBEAT_SECONDS, write_heartbeat

logger = logging.getLogger(__name__)

HEARTBEAT_TASK = "heartbeat"


class WakeUpBroker(ORM):
    _heartbeat_due = 0.0
    _cut_off = False

    @staticmethod
    def get_connection(list_key: str | None = None) -> QuerySet[Any]:
        # The stock broker reconnects on every call, which is ten sign-ins a second.
        return OrmQ.objects.all()

    def dequeue(self) -> list[tuple[None, str]]:
        if link.stop_requested():
            time.sleep(Conf.POLL)
            return []
        if time.monotonic() >= self._heartbeat_due:
            self._heartbeat_due = time.monotonic() + HEARTBEAT_SECONDS
            return [(None, _heartbeat_task())]
        try:
            tasks = self._take_oldest()
        except db.Error:
            if not self._cut_off:
                logger.exception("The console database cannot be reached. Trying again every second.")
            self._cut_off = True
            db.connections.close_all()
            time.sleep(1)
            return []
        if self._cut_off:
            logger.warning("The console database answers again.")
            self._cut_off, self._heartbeat_due = False, 0
        return tasks

    def _take_oldest(self) -> list[tuple[None, str]]:
        """Deleting the row claims it. A call lost in a crash is made again by the chore that looks for it."""
        oldest = OrmQ.objects.filter(key=self.list_key).order_by("pk").values_list("pk", "payload").first()
        if oldest is None:
            time.sleep(Conf.POLL)
            return []
        return [(None, oldest[1])] if OrmQ.objects.filter(pk=oldest[0]).delete()[0] else []


def _heartbeat_task() -> str:
    """Never stored, so that another machine cannot answer for this one."""
    return SignedPackage.dumps(
        {
            "id": uuid.uuid4().hex,
            "name": HEARTBEAT_TASK,
            "func": f"{write_heartbeat.__module__}.{write_heartbeat.__name__}",
            "args": (),
            "kwargs": {},
            "started": timezone.now(),
        }
    )
