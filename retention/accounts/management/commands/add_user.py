from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError
from django.db import transaction

from retention.accounts.management.base import describe_service, password_from_stdin, password_from_terminal
from retention.accounts.models import Role
from retention.accounts.people import create_account, reset_sign_in
from retention.accounts.roles import granted
from retention.accounts.service_accounts import create_service_account
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Make an account. With no password, print a one-time link by which the person sets up sign-in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", action="append", default=[], choices=Role.values, help="may repeat")
        parser.add_argument(
            "--service",
            action="store_true",
            help="for a pipeline: it has tokens only, and may read, and plan and put policy sets",
        )
        parser.add_argument(
            "--owner",
            action="append",
            default=[],
            help="with --service, repeated for everyone who can change the pipeline; none can approve for it",
        )
        parser.add_argument(
            "--email", default="", help="for notifications, password resets and single sign-on"
        )
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )

    def handle(self, *, name: str, service: bool, owner: list[str], **options: Any) -> None:
        role, email, password_stdin = options["role"], options["email"], options["password_stdin"]
        if service and (role or email or password_stdin):
            raise CommandError("A service account has no role, address or password. Give only --owner.")
        if owner and not service:
            raise CommandError("Only a service account has owners. Add --service, or leave out --owner.")
        if service:
            self._add_service(name, owner)
        elif role:
            self._add_person(name, role, email, password_stdin)
        else:
            raise CommandError("Give --role for a person, or --service for a pipeline.")

    def _add_service(self, name: str, owners: list[str]) -> None:
        user = create_service_account(SHELL, name=name, owners=owners)
        self.stdout.write(f"Made the service account {user.username}. {describe_service(user)}")
        self.stdout.write(f"Get its token with: issue_token {user.username}")

    def _add_person(self, name: str, role: list[str], email: str, password_stdin: bool) -> None:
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
