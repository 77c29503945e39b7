from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from retention.accounts import people
from retention.accounts.management.base import password_from_stdin
from retention.accounts.people import reset_sign_in
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Get a person back into their account. It ends their sessions and API tokens, and is audited."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        way = parser.add_mutually_exclusive_group()
        way.add_argument(
            "--link",
            action="store_true",
            help="remove the password and single sign-on, and print a one-time link to set either up",
        )
        way.add_argument(
            "--password-stdin", action="store_true", help="read a new password from standard input"
        )
        parser.add_argument("--second-factor", action="store_true", help="remove the authenticator app")
        parser.add_argument("--email", help="set the account's address")

    def handle(
        self,
        *,
        name: str,
        link: bool,
        password_stdin: bool,
        second_factor: bool,
        email: str | None,
        **options: Any,
    ) -> None:
        if not (link or password_stdin or second_factor or email):
            raise CommandError("Say what to reset: --link, --password-stdin, --second-factor or --email.")
        user = people.find(name)
        password = password_from_stdin() if password_stdin else None
        url = reset_sign_in(
            SHELL, user_id=user.pk, password=password, link=link, second_factor=second_factor, email=email
        )
        self.stdout.write(f"Reset {user.username}. Their sessions and API tokens have ended.")
        if url:
            self.stdout.write(f"Give them this link. It works once, within three days:\n{url}")
