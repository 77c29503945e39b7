"""Where the tests keep their files."""

import os
import tempfile

_MEMORY = "/dev/shm"
_BYTES_NEEDED = 4 * 2**30


def keep_in_memory():
    """The product syncs every commit and file, and no test cuts the power. TMPDIR overrules this."""
    if "TMPDIR" in os.environ or not os.access(_MEMORY, os.W_OK):
        return
    memory = os.statvfs(_MEMORY)
    # The wheel's test runs a program from there.
    if memory.f_bavail * memory.f_frsize >= _BYTES_NEEDED and not memory.f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = _MEMORY
