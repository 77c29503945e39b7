"""The `retention-console` command, and `manage.py`."""

import logging
import os
import sys
from contextlib import nullcontext
from typing import NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands

from retention.config.demo_sandbox import sandbox
from retention.config.environment import check_names
from retention.core.errors import ExpectedFailure
from retention.core.loading import set_up_django

logger = logging.getLogger(__name__)

# These make a console database, check it themselves, or never open it.
_BEFORE_MIGRATE = {
    "verify_receipt",
    "migrate",
    "demo",
    "serve",
    "qcluster",
    "sample_store",
    "--print-grants",
    "--help",
    "-h",
}


def _refuse(error: Exception) -> NoReturn:
    sys.exit(" ".join(str(error).split()))


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "retention.config.settings")
    arguments = sys.argv[1:] or ["help"]
    with sandbox() if arguments[0] == "demo" else nullcontext():
        _run(arguments)


def _run(arguments: list[str]) -> None:
    try:
        warnings = check_names()
        set_up_django()
        for warning in warnings:
            logger.warning(warning)
        ours = get_commands().get(arguments[0], "").startswith("retention.")
        options = [argument for argument in arguments if argument.startswith("-")]
        if ours and not _BEFORE_MIGRATE & {arguments[0], *options}:
            from retention.config.startup import require_migrated

            require_migrated()
        execute_from_command_line(sys.argv)
    except (ImproperlyConfigured, ExpectedFailure) as error:
        _refuse(error)
    except KeyboardInterrupt:
        sys.exit(130)
