"""The test's end of the workers' reports: it holds a worker at a chosen step, and rations their batches."""

import json
import math
import socketserver
import threading
from contextlib import suppress

import psutil

from tests.faults.steps import ANOTHER_BATCH, OF_A_SLICE, Step

# Well under a lease, so that waiting for a ration never looks like a freeze.
_LONGEST_WAIT_FOR_A_RATION = 0.5


class Trap:
    def __init__(self, step):
        self.step, self.worker, self.released = step, None, threading.Event()


class Director(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.writes = 0  # that workers saw succeed
        self.writer = None  # of the latest intent
        self.taken_out = ()  # "lock", "epoch", "digest", "doubtful file" or "order": what workers do without
        self._ration, self._trap, self._sprung = 0, None, []
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.reset()
        self.shutdown()
        self.server_close()

    def reset(self, taken_out=()):
        self.allow(0)
        self._trap, self.taken_out = None, taken_out
        while self._sprung:
            self._sprung.pop().released.set()

    def allow(self, writes=math.inf):
        """So many more, in place of any allowed before."""
        with self._changed:
            self._ration = self.writes + writes
            self._changed.notify_all()

    def set_trap(self, step):
        """For the next worker to reach the step. Once one has, no more batches are allowed."""
        with self._changed:
            trap = self._trap = Trap(step)
            self.allow(0 if step in (*OF_A_SLICE, Step.SETTLING) else math.inf)
        return trap

    def finish_request(self, request, _address):
        with suppress(OSError, psutil.NoSuchProcess), request.makefile() as lines:
            if line := lines.readline():
                pid, step = json.loads(line)
                go_on = (
                    self._ration_left() if step == ANOTHER_BATCH else self._reached(psutil.Process(pid), step)
                )
                request.sendall(json.dumps([go_on, self.taken_out]).encode())

    def _ration_left(self):
        with self._changed:
            return self._changed.wait_for(lambda: self.writes < self._ration, _LONGEST_WAIT_FOR_A_RATION)

    def _reached(self, worker, step):
        with self._changed:
            self.writes += step == Step.WRITTEN
            if step == Step.INTENT_JOURNALLED:
                self.writer = worker
            if (trap := self._trap) is None or trap.step != step:
                return True
            self.allow(0)
            self._sprung.append(trap)
            self._trap, trap.worker = None, worker
        return trap.released.wait()
