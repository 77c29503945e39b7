"""How far the host's clock is off. Only the installation's own processes heed it: see probe/wrappers.py."""

import mmap
import struct
from contextlib import contextmanager
from datetime import timedelta

_SECONDS = struct.Struct("q")


class HostClock:
    """A number in a file that every process maps, so that all jump at once."""

    def __init__(self, path):
        self.path = path
        with path.open("a+b") as file:
            file.truncate(_SECONDS.size)
            self._shared = mmap.mmap(file.fileno(), _SECONDS.size)

    def close(self):
        self._shared.close()

    @property
    def error(self):
        return timedelta(seconds=_SECONDS.unpack(self._shared)[0])

    @contextmanager
    def off_by(self, error):
        self._shared[:] = _SECONDS.pack(int(error.total_seconds()))
        try:
            yield
        finally:
            self._shared[:] = _SECONDS.pack(0)
