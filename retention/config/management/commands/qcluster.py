from typing import Any

from retention.config.startup import require_ready_to_run, stop_signal
from retention.core.commands import ConsoleCommand
from retention.worker.supervisor import supervise


class Command(ConsoleCommand):
    help = "Runs a worker alone, without the web server."

    def handle(self, **options: Any) -> None:
        require_ready_to_run()
        supervise(until=stop_signal())
