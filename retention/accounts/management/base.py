"""What the account commands share."""

import sys
from getpass import getpass
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from retention.accounts.models import User
from retention.accounts.service_accounts import has_enough_approvers, owner_names


def describe_service(user: User) -> str:
    owners = f"Its owners, who cannot approve its requests: {', '.join(owner_names(user))}."
    if has_enough_approvers(user):
        return owners
    return f"{owners}\nToo few other approvers are left to approve them. Add one with grant_role."


def password_from_stdin() -> str:
    # PowerShell and Notepad put a byte-order mark in front.
    return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")


def password_from_terminal() -> str | None:
    if not sys.stdin.isatty():
        return None
    password = getpass("Password (leave empty for a one-time link instead): ")
    if password and getpass("Password again: ") != password:
        raise CommandError("password: The two passwords differ.")
    return password or None


class ReplacedCommand(BaseCommand):
    """Takes the name of a Django command that would change an account without an audit entry."""

    def run_from_argv(self, argv: list[str]) -> None:
        # Whatever options were meant for Django's command, the answer is the same.
        super().run_from_argv(argv[:2])

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError(self.help)
