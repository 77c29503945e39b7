from typing import Any

from django.core.management.base import CommandError, CommandParser

from retention.config.startup import require_migrated, require_ready_to_run, stop_signal
from retention.core.commands import ConsoleCommand
from retention.worker.health import live_clusters
from retention.worker.supervisor import supervise


class Command(ConsoleCommand):
    help = "Runs a worker alone, without the web server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--check", action="store_true", help="only exit with 0 if this machine's worker runs tasks"
        )

    def handle(self, *, check: bool, **options: Any) -> None:
        if check:
            require_migrated()
            if not live_clusters(on_this_machine=True):
                raise CommandError("No worker on this machine has a recent heartbeat.")
            return
        require_ready_to_run()
        supervise(until=stop_signal())
