from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from retention.accounts import access, people
from retention.accounts.models import Role
from retention.accounts.roles import granted
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Grant a role with no second person: the way back in when no approver is left. It is audited."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("role", choices=Role.values)
        parser.add_argument("--reactivate", action="store_true", help="reactivate the account if need be")

    def handle(self, *, name: str, role: str, reactivate: bool, **options: Any) -> None:
        user = people.find(name)
        if not user.is_active:
            if not reactivate:
                raise CommandError(
                    f"{user.username} is deactivated. Add --reactivate to bring the account back."
                )
            access.reactivate(SHELL, user_id=user.pk)
        access.grant_roles(SHELL, user_id=user.pk, roles=[role])
        self.stdout.write(f"{user.username} has the roles: {', '.join(granted(user))}.")
