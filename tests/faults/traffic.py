"""The simulated queue: it fills the job store, and goes on inserting, editing and requeueing during a run."""

import random
import threading
from contextlib import suppress
from datetime import timedelta

import psycopg

QUEUE, HELD_TYPE, KEEP_DAYS = "mail", "LegalNotice", 30
_OLD, _YOUNG = timedelta(days=60), timedelta(days=KEEP_DAYS, hours=-1)
_PAYLOADS = (None, "", '{"name": "Zoë 😀", "note": "line\\nbreak"}', 'tab\tquote"backslash\\\r\n' * 40)


def fill(queue, expired):
    """About `expired` rows that may go from each table, some at one instant, among rows that must stay."""
    tables = ", ".join(map(queue.name, ("hot", "dlq", "archive", "StatsSummary")))
    queue.execute(f"TRUNCATE {tables}, public.witnessed")
    second, share = timedelta(seconds=1), expired // len(_PAYLOADS) + 1
    for table in ("dlq", "archive"):
        for number, payload in enumerate(_PAYLOADS):
            queue.add(table, share, queue=QUEUE, age=_OLD, step=second * number, payload=payload)
        queue.add(table, 10, queue=QUEUE, age=_OLD, step=second * 7, type=HELD_TYPE)
        queue.add(table, 10, queue="billing", age=_OLD, step=second * 5)
        queue.add(table, 10, queue=QUEUE, age=_YOUNG)
    queue.add("hot", 10, queue=QUEUE, age=_OLD)


class Traffic(threading.Thread):
    def __init__(self, queue, seed):
        super().__init__(daemon=True)
        self._queue, self._random = queue, random.Random(seed)
        self._stopping, self._meddling = threading.Event(), threading.Semaphore(0)
        self._error = None

    def meddle(self):
        """Touch a row that the run is about to take. Left to itself, it could outrun a slow machine."""
        self._meddling.release()

    def stop(self):
        self._stopping.set()
        if self.is_alive():
            self.join()
        if self._error:
            raise self._error

    def run(self):
        try:
            while not self._stopping.is_set():
                move = self._meddle if self._meddling.acquire(timeout=0.15) else self._go_about_its_work
                # The store may be down, full or deadlocked. The witness knows whether the move happened.
                with suppress(psycopg.OperationalError):
                    move()
        except Exception as error:
            self._error = error

    def _go_about_its_work(self):
        queue = self._queue
        live = queue.execute(f'SELECT "Id" FROM {queue.name("hot")} ORDER BY 1')
        if len(live) < 10 or self._random.random() < 0.4:
            queue.add("hot", queue=self._random.choice([QUEUE, "billing"]), age=timedelta(0))
        else:
            self._random.choice([queue.finish, queue.fail_again])(self._random.choice(live)[0])

    def _meddle(self):
        queue = self._queue
        if self._random.random() < 0.4 and (near := self._one_of_the_oldest("archive", "FinishedAtUtc")):
            queue.add("archive", queue=QUEUE, at=near[1])
        if near := self._one_of_the_oldest("dlq", "FailedAtUtc"):
            key, at = near
            self._random.choice(
                [
                    lambda: queue.edit(key, payload=f'{{"edit": {self._random.getrandbits(64)}}}'),
                    lambda: queue.requeue(key),
                    lambda: queue.fail_again(key),
                    lambda: queue.add("dlq", queue=QUEUE, at=at),
                ]
            )()

    def _one_of_the_oldest(self, table, age):
        oldest = self._queue.execute(
            f"""SELECT "Id", to_char("{age}", 'YYYY-MM-DD HH24:MI:SS.US0') FROM {self._queue.name(table)}"""
            f' WHERE "Queue" = ? AND "Type" <> ? ORDER BY "{age}", "Id" LIMIT 20',
            QUEUE,
            HELD_TYPE,
        )
        return self._random.choice(oldest) if oldest else None
