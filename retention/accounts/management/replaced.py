from typing import Any

from django.core.management.base import BaseCommand, CommandError


class ReplacedCommand(BaseCommand):
    """Takes the name of a Django command that would change an account without an audit entry."""

    def run_from_argv(self, argv: list[str]) -> None:
        # Whatever options were meant for Django's command, the answer is the same.
        super().run_from_argv(argv[:2])

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError(self.help)
