from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import transaction

from retention.accounts.management.base import password_from_stdin, password_from_terminal
from retention.accounts.models import Role
from retention.accounts.people import create_account, reset_sign_in
from retention.accounts.roles import granted
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Make an account. With no password, print a one-time link by which the person sets up sign-in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", action="append", required=True, choices=Role.values, help="may repeat")
        parser.add_argument(
            "--email", default="", help="for notifications, password resets and single sign-on"
        )
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )

    def handle(self, *, name: str, role: list[str], email: str, password_stdin: bool, **options: Any) -> None:
        password: str | None = None
        if password_stdin:
            password = password_from_stdin()
        elif not settings.RETENTION_REQUIRE_SSO:
            password = password_from_terminal()
        with transaction.atomic():
            user = create_account(SHELL, name=name, roles=role, password=password, email=email)
            url = reset_sign_in(SHELL, user_id=user.pk, link=True) if password is None else None
        self.stdout.write(f"Made the account {user.username}: {', '.join(granted(user))}.")
        if url:
            self.stdout.write(f"Give them this link. It works once, within three days:\n{url}")
