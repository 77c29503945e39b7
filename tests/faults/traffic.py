"""The simulated queue: it fills the job store, and works on during a run, as do people and other tools."""

import random
import threading
import uuid
from contextlib import suppress
from datetime import timedelta

import psycopg

from tests.support.queue import AGES

QUEUE, HELD_TYPE, KEEP_DAYS = "mail", "LegalNotice", 30
_OLD, _YOUNG = timedelta(days=60), timedelta(days=KEEP_DAYS, hours=-1)
_PAYLOADS = (None, "", '{"name": "Zoë 😀", "note": "line\\nbreak"}', 'tab\tquote"backslash\\\r\n' * 40)


def empty(queue):
    tables = ", ".join(map(queue.name, ("hot", "dlq", "archive", "StatsSummary")))
    queue.execute(f"TRUNCATE {tables}, public.witnessed")


def fill(queue, expired, *, twins):
    """About `expired` rows that may go from each table, some at one instant, among rows that must stay."""
    empty(queue)
    second, share = timedelta(seconds=1), expired // len(_PAYLOADS) + 1
    for table in ("dlq", "archive"):
        for number, payload in enumerate(_PAYLOADS):
            queue.add(table, share, queue=QUEUE, age=_OLD, step=second * number, payload=payload)
        queue.add(table, 10, queue=QUEUE, age=_OLD, step=second * 7, type=HELD_TYPE)
        queue.add(table, 10, queue="billing", age=_OLD, step=second * 5)
        queue.add(table, 10, queue=QUEUE, age=_YOUNG)
    # A job that failed once and succeeded under the same Id another time is in both tables.
    for key in sorted(queue.ids("dlq"))[::40] if twins else ():
        queue.add("archive", id=key, queue=QUEUE, age=_OLD, step=second)
    queue.add("hot", 10, queue=QUEUE, age=_OLD)


class Meddler:
    """What the queue, its administrators and other tools do to the rows round a run's batch."""

    def __init__(self, queue, table):
        self._queue, self._table = queue, table

    def next_to_go(self, count):
        return self._rows(
            f'SELECT to_jsonb(t) FROM {self._queue.name(self._table)} AS t WHERE "Queue" = ? AND "Type" <> ?'
            f' ORDER BY "{AGES[self._table]}", "Id" DESC LIMIT ?',
            QUEUE,
            HELD_TYPE,
            count,
        )

    def last_deleted(self, count):
        return self._witnessed("old", "true", "number DESC", count)

    def next_to_return(self, count):
        absent = f"""old->>'Id' NOT IN (SELECT "Id" FROM {self._queue.name(self._table)})"""
        return self._witnessed("old", absent, f"old->>'{AGES[self._table]}', old->>'Id' DESC", count)

    def last_restored(self, count):
        return self._witnessed("new", "true", "number DESC", count)

    def edit(self, row):
        self._queue.edit(row["Id"], payload=f'{{"edit": "{uuid.uuid4()}"}}')

    def requeue(self, row):
        self._queue.requeue(row["Id"])

    def fail_again(self, row):
        self._queue.fail_again(row["Id"])

    def remove(self, row):
        self._queue.remove(self._table, row["Id"])

    def add_at_its_time(self, row):
        self._queue.add(self._table, queue=QUEUE, at=row[AGES[self._table]])

    def swap(self, row):
        """For one in the same place that differs only in its Id, so that no count can tell."""
        self.remove(row)
        self.put_back(row | {"Id": row["Id"][:-4] + uuid.uuid4().hex[:4]})

    def put_back(self, row):
        self._queue.add(self._table, **row)

    def reuse_id(self, row):
        self._queue.add("hot", id=row["Id"], queue=QUEUE, age=timedelta(0))

    def add_twin(self, row):
        """The same Id in the other history table."""
        other = "archive" if self._table == "dlq" else "dlq"
        self._queue.add(other, id=row["Id"], queue=QUEUE, age=timedelta(0))

    def _witnessed(self, side, condition, order, count):
        return self._rows(
            f"SELECT {side} FROM public.witnessed WHERE by_console AND {side} IS NOT NULL AND {condition}"
            f" ORDER BY {order} LIMIT ?",
            count,
        )

    def _rows(self, sql, *values):
        return [row for (row,) in self._queue.execute(sql, *values)]


class Traffic(threading.Thread):
    def __init__(self, queue, table, seed, *, batch_size, restoring):
        super().__init__(daemon=True)
        self._queue, self._random, self._batch_size = queue, random.Random(seed), batch_size
        self._stopping, self._meddling = threading.Event(), threading.Semaphore(0)
        self._error = None
        meddler = Meddler(queue, table)
        present = meddler.last_restored if restoring else meddler.next_to_go
        absent = meddler.next_to_return if restoring else meddler.last_deleted
        of_the_dlq = (meddler.edit, meddler.requeue, meddler.fail_again) if table == "dlq" else ()
        self._moves = [
            *(
                (present, move)
                for move in (*of_the_dlq, meddler.swap, meddler.add_at_its_time, meddler.add_twin)
            ),
            *2 * [(present, meddler.remove), (absent, meddler.put_back), (absent, meddler.reuse_id)],
        ]

    def meddle(self):
        """Touch a row of the run's last batch or its next. Left to itself, it could outrun a slow machine."""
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
                move = self._meddle if self._meddling.acquire(timeout=0.3) else self._go_about_its_work
                # The store may be down, full or deadlocked, or have that Id. The witness knows what happened.
                with suppress(psycopg.OperationalError, psycopg.errors.UniqueViolation):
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
        """Now and then to a whole batch, which can make it look done or rolled back when it was not."""
        find, move = self._random.choice(self._moves)
        rows = find(self._batch_size)
        for row in rows if self._random.random() < 0.15 else self._random.sample(rows, min(len(rows), 1)):
            move(row)
