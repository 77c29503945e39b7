import time
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from retention.config.startup import require_ready_to_run, stop_signal
from retention.config.web_server import Bind, WebServer, adopt
from retention.core.commands import ConsoleCommand
from retention.worker.supervisor import supervise


class Command(ConsoleCommand):
    help = "Runs the web server and a worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--bind", default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
        )
        parser.add_argument("--no-worker", action="store_true", help="leave the work to `qcluster` processes")

    def handle(self, *, bind: str, no_worker: bool, **options: Any) -> None:
        address = Bind.parse(bind)
        adopt(address)
        require_ready_to_run()
        asked_to_stop = stop_signal()
        server = WebServer(address)
        self.stdout.write(
            f"Retention Console is at {settings.RETENTION_PUBLIC_URL} (listening on {address})."
        )
        self.stdout.flush()

        def over() -> bool:
            return asked_to_stop() or not server.is_running()

        if not no_worker:
            supervise(until=over)
        while not over():
            time.sleep(0.2)
        if not server.is_running():
            raise CommandError("The web server has failed.")
        server.stop()
