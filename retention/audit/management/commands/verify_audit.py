from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from tqdm import tqdm

from retention.audit.breaks import accepted_breaks
from retention.audit.checkpoint_files import MAX_BYTES
from retention.audit.proof import Report, check_history
from retention.audit.verifications import remember
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand


class Command(ConsoleCommand):
    help = "Check the audit history's hash chain, and every checkpoint and the search index against it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--checkpoint", metavar="FILE", type=Path, help="also check against this copy of a checkpoint"
        )
        parser.add_argument(
            "--mend-index", action="store_true", help="put back the words that the search index has lost"
        )

    def handle(self, *args: Any, checkpoint: Path | str | None, mend_index: bool, **options: Any) -> None:
        given = _read(Path(checkpoint)) if checkpoint else None
        with tqdm(unit=" entries", disable=None, leave=False, delay=1) as bar:

            def progress(position: int) -> None:
                bar.update(position - bar.n)

            report = check_history(given=given, mend_index=mend_index, progress=progress)
        # A wrong file on the command line is no reason to alarm everyone.
        if not given:
            remember(SHELL, report)
        for accepted in accepted_breaks():
            self.stdout.write(str(accepted))
        if report.findings:
            raise CommandError("\n".join(map(str, report.findings)))
        self.stdout.write(_summary(report))


def _read(path: Path) -> tuple[str, bytes]:
    try:
        with path.open("rb") as file:
            return str(path), file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"--checkpoint: {path} cannot be read: {error.strerror}.") from error


def _summary(report: Report) -> str:
    counts = f"The audit history is intact. Entries: {report.entries:,}. Checkpoints: {report.checkpoints:,}."
    if report.signed_length < report.entries:
        return f"{counts} No checkpoint covers the entries from {report.signed_length + 1} on yet."
    return counts
