import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from django.core.management.base import CommandError, CommandParser

from retention.audit.checkpoint_files import length_of, places
from retention.audit.models import Entry
from retention.audit.proof import check_history
from retention.audit.verifications import remember
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand
from retention.exports import names
from retention.exports.models import Export
from retention.holds.models import Hold
from retention.installation.acceptance import Doubts, accept_console, check_acceptable, find_doubts
from retention.installation.problems import spell
from retention.installation.services import check_may_delete
from retention.policies.models import Policy
from retention.runs.models import Run
from retention.storage import calls
from retention.store.pin import pinned


class Command(ConsoleCommand):
    help = "Lets a renamed or restored console delete again, after showing what it may not know."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Only show what would be accepted.")
        parser.add_argument("--yes", "--no-input", action="store_true", help="Do not ask at a terminal.")
        parser.add_argument(
            "--new-storage", action="store_true", help="Use export storage that lacks this console's files."
        )
        parser.add_argument("--reason", default="", metavar="TEXT", help="Goes into the audit history.")

    def handle(self, *args: Any, dry_run: bool, yes: bool, new_storage: bool, **options: Any) -> None:
        if not (doubts := find_doubts()):
            if not dry_run:
                check_may_delete(exporting=True)
            self.stdout.write("There is nothing to accept: this console may delete.")
            return
        for line in (*_signs(doubts), "", *_what_it_knows(), ""):
            self.stdout.write(line)
        if dry_run:
            check_acceptable(doubts, new_storage=new_storage)
            self.stdout.write("Nothing was accepted: this is a dry run.")
            return
        if not yes and sys.stdin.isatty():
            check_acceptable(doubts, new_storage=new_storage)
            self.stdout.write("Type yes to let this console delete: ", ending="")
            self.stdout.flush()
            if sys.stdin.readline().strip().lower() != "yes":
                raise CommandError("The console was not accepted.")
        accept_console(SHELL, doubts, new_storage=new_storage, reason=options["reason"])
        self.stdout.write("Accepted. This console may delete again.")
        if doubts.strangers:
            remember(SHELL, report := check_history())
            for finding in report.findings:
                self.stderr.write(f"The audit history still fails its verification. {finding}")


def _signs(doubts: Doubts) -> Iterator[str]:
    if doubts.renamed:
        yield f"This console is named {spell(doubts.name)}, but its database is from {spell(doubts.pinned)}."
    if doubts.strangers:
        yield (
            f"Checkpoints that its audit history does not contain: {len(doubts.strangers):,}. "
            f"The longest covers {length_of(doubts.strangers[-1]):,} entries."
        )
        for place in places() if doubts.storage_is_ours and not doubts.storage_is_foreign else ():
            if newest := place.newest([name for name in doubts.strangers if place.has(name)]):
                yield f"The newest in the {place.title} was signed at {_time(newest.signed_at)}."
    if not doubts.storage_is_ours:
        yield f"The export storage {calls.location()} lacks the newest file that this console knows."
    runs = {names.run_of(folder) for folder in calls.listing("")[0]}
    if unknown := sorted(filter(None, runs - set(Export.objects.values_list("run_id", flat=True)))):
        yield f"The storage has exports that it cannot restore from, of runs: {', '.join(map(str, unknown))}."


def _what_it_knows() -> Iterator[str]:
    yield "It does not know what another console did since the backup or the copy was made: holds placed,"
    yield "policies and safeguards tightened, runs and requests cancelled. Repeat those here first."
    if last := Entry.objects.order_by("-id").first():
        yield f"Its own history ends with entry {last.id:,}, at {_time(last.at)}."
    yield ""
    yield f"Once accepted, it deletes from {pinned() or 'the job store that it finds'}, going by:"
    holds = Hold.objects.in_force().order_by("pk")
    yield from _listed("Holds in force", [hold.subject.label for hold in holds])
    policies = Policy.objects.filter(enabled=True).order_by("pk")
    yield from _listed(
        "Enabled policies", [f"{policy.subject.label}: keep {policy.keep}" for policy in policies]
    )
    unfinished = Run.objects.filter(finished_at=None).order_by("pk")
    yield from _listed("Unfinished runs", [f"#{run.pk} {run.kind}, {run.state}" for run in unfinished])


def _listed(title: str, items: list[str]) -> Iterator[str]:
    yield f"  {title}: {len(items):,}"
    yield from (f"    {item}" for item in items)


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
