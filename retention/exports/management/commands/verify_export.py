from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.db.models import Count, Sum

from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand
from retention.exports.models import Export
from retention.exports.verification import verify_export


class Command(ConsoleCommand):
    help = "Opens every file of a run's export, and checks it against its checksum and the signed manifest."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run_id", type=int, metavar="RUN_ID")

    def handle(self, *args: Any, run_id: int, **options: Any) -> None:
        if not (export := Export.objects.filter(run_id=run_id).first()):
            raise CommandError(f"Run {run_id} has no export. The Exports page lists the runs that have one.")
        if problems := verify_export(SHELL, run_id):
            raise CommandError("\n".join([f"The export of run {run_id} failed verification.", *problems]))
        totals = export.kept_files().aggregate(files=Count("pk"), rows=Sum("row_count", default=0))
        self.stdout.write(
            f"The export of run {run_id} is intact. Rows: {totals['rows']:,}. Files: {totals['files']:,}."
        )
