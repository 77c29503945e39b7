"""A small filesystem that a test can fill, and a share on it that a test can take away."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


class Disk:
    """A tmpfs if this user may mount one, and otherwise a plain folder, which cannot be filled."""

    def __init__(self, megabytes):
        self.path = Path(tempfile.mkdtemp(prefix="retention-faults-"))
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", self.path]
        self.can_fill = (
            bool(shutil.which("mount")) and not subprocess.run(mount, capture_output=True).returncode
        )

    def close(self):
        if self.can_fill:
            subprocess.run(["umount", "--lazy", self.path], check=True)
        shutil.rmtree(self.path)

    @contextmanager
    def full(self):
        assert self.can_fill
        ballast = self.path / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC, os.strerror(error.errno)
        try:
            yield
        finally:
            ballast.unlink()


class Share:
    """The export storage."""

    def __init__(self, disk):
        self.disk, self.path = disk, disk.path / "share"
        self.path.mkdir()

    @contextmanager
    def unmounted(self):
        """An empty folder takes its place. Whatever is written there is lost when the share returns."""
        away = self.path.rename(self.disk.path / "away")
        self.path.mkdir(exist_ok=True)
        try:
            yield
        finally:
            hidden = self.path.rename(self.disk.path / "hidden")
            away.rename(self.path)
            shutil.rmtree(hidden)
