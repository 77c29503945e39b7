from argparse import ArgumentParser
from typing import Any

from retention.accounts import people
from retention.accounts.management.base import describe_service
from retention.accounts.service_accounts import add_owners
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Add people to a service account's owners, who cannot approve its requests. It cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the service account")
        parser.add_argument("owner", nargs="+", help="someone who can now change the pipeline")

    def handle(self, *, name: str, owner: list[str], **options: Any) -> None:
        user = people.find(name)
        add_owners(SHELL, user_id=user.pk, owners=owner)
        self.stdout.write(describe_service(user))
