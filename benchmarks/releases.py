"""A console that is installed and has never run. Each trial copies one, which is quicker than migrating."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.installation import Installation
from tests.support.postgres import scratch_database

_CHECKOUT = Path(__file__).parents[1]
_PEOPLE = ("operator", "approver")


@dataclass(frozen=True)
class Release:
    code: Path
    data: Path
    database: str
    tokens: dict[str, str]

    def installation(self, folder: str, **variables: str) -> Installation:
        return _installation(self.code, Path(folder), **variables)


def has_commit(commit: str) -> bool:
    """A shallow clone, or an unpacked archive, may not."""
    return not subprocess.run(
        ["git", "cat-file", "-e", commit], cwd=_CHECKOUT, capture_output=True
    ).returncode


@contextmanager
def installed(commit: str | None = None) -> Iterator[Release]:
    """The checkout's code, or that of a commit."""
    with tempfile.TemporaryDirectory() as folder, scratch_database() as database:
        code = _unpack(commit, Path(folder, "code")) if commit else _CHECKOUT
        site = _installation(code, Path(folder, "site"), RETENTION_DATABASE_URL=database)
        site.set_up(**{name: [name] for name in _PEOPLE})
        yield Release(code, site.data, database, {name: site.api(name).token for name in _PEOPLE})


def _installation(code: Path, folder: Path, **variables: str) -> Installation:
    # Without the path, a child process of an old commit could import the checkout's code.
    return Installation(folder, (sys.executable, str(code / "manage.py")), PYTHONPATH=str(code), **variables)


def _unpack(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=_CHECKOUT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
