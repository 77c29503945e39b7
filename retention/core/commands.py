"""The base of every command: an expected failure is one line and a non-zero exit status."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError

from approvals.errors import Refusal
from retention.core.errors import ExpectedFailure, describe


class ConsoleCommand(BaseCommand):
    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except (Refusal, ValidationError, ExpectedFailure) as error:
            raise CommandError(describe(error)) from error
        except (OperationalError, InterfaceError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise CommandError(f"The console database cannot be used: {cause}") from error
