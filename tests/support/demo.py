"""The real `demo` command, and the sign-ins that it prints."""

import re
import shlex
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen

from tests.support.installation import Installation, answers, wait_for


@dataclass
class Demo:
    installation: Installation
    process: Popen
    passwords: dict
    variables: dict  # those that point a command at it


@contextmanager
def running_demo(folder, **variables):
    with Installation(folder, TMPDIR=str(folder), **variables) as installation:
        process = installation.serve(command="demo")
        wait_for(lambda: answers(f"{installation.url}/readyz"), "the demo's worker")
        printed = installation.log.read_text()
        exports = shlex.split(re.search(r"^  export (.+)$", printed, re.MULTILINE)[1])
        yield Demo(
            installation,
            process,
            passwords=dict(re.findall(r"^  (\w+) +([\w-]{16})$", printed, re.MULTILINE)),
            variables=dict(pair.split("=", 1) for pair in exports),
        )
