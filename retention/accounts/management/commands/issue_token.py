from argparse import ArgumentParser
from typing import Any

from retention.accounts import people
from retention.accounts.tokens import DEFAULT_DAYS, issue_token
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Print a new API token for an account, alone, on standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--label", default="From the shell", help="what the token is for")
        parser.add_argument(
            "--days", type=int, default=DEFAULT_DAYS, help="how long it works (default: %(default)s)"
        )

    def handle(self, *, name: str, label: str, days: int, **options: Any) -> None:
        self.stdout.write(issue_token(SHELL, user_id=people.find(name).pk, label=label, days=days))
