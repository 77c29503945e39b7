import shlex
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError, CommandParser

from retention.config.demo_sandbox import is_sandbox, variables_of
from retention.config.web_server import Bind, adopt, check_free
from retention.core.commands import ConsoleCommand
from retention.demo.story import Opening, play
from retention.store.sample import create_sample


class Command(ConsoleCommand):
    help = "Serves the whole product on a sample job store, in a temporary folder that goes when it stops."
    requires_system_checks = ()  # they would open a console database that is not there yet

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--bind", default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
        )

    def handle(self, *, bind: str, **options: Any) -> None:
        if not is_sandbox(settings.RETENTION_DATA_DIR, settings.RETENTION_STORE_URL):
            raise CommandError(
                "Run the demo as `retention-console demo`, which gives it a folder of its own."
            )
        address = Bind.parse(bind)
        adopt(address)
        check_free(address)
        self._say("Filling a sample job store with a year of jobs…")
        call_command("migrate", verbosity=0)
        create_sample()
        self._say("Making accounts, policies and the first runs…")
        self._welcome(play())
        call_command("serve", bind=bind, stdout=self.stdout)

    def _welcome(self, opening: Opening) -> None:
        variables = variables_of(settings.RETENTION_DATA_DIR)
        pending = settings.RETENTION_PUBLIC_URL + opening.pending.get_absolute_url()
        self._say(
            "",
            "Sign in with one of these names and its password:",
            *(f"  {name:<9} {password}" for name, password in opening.passwords.items()),
            "",
            f"A purge awaits the approver: {pending}",
            "To try commands on the demo, in another shell:",
            "  export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
            "Ctrl-C stops the demo and removes its folder.",
            "",
        )

    def _say(self, *lines: str) -> None:
        self.stdout.write("\n".join(lines) + "\n")
        self.stdout.flush()
