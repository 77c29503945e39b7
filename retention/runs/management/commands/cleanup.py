from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from tqdm import tqdm

from approvals.errors import Conflict
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand
from retention.policies.models import Policy
from retention.policies.previews import preview
from retention.runs import services as runs
from retention.runs.errors import Cause
from retention.runs.models import ACTIVE_STATES, Run, RunState
from retention.runs.services import start_cleanup
from retention.runs.tasks import drive, wrap_up
from retention.runs.transitions import why
from retention.store.connection import open_store


class Command(ConsoleCommand):
    help = (
        "Runs every enabled policy now, in the foreground, whatever its schedule or the maintenance window."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Count what would go, and change nothing.")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        policies = [policy for policy in Policy.objects.all() if policy.deletes]
        with open_store(time_limit=3600) as store:
            store.identity()  # A store that is down is one line now, not hours of retries.
            if not policies:
                self.stdout.write("No enabled policy deletes anything.")
            if dry_run:
                for policy in policies:
                    found = preview(store, policy)
                    self.stdout.write(
                        f"{policy}: would delete {found.row_count:,} rows older than "
                        f"{found.cutoff:%Y-%m-%d %H:%M:%S} UTC; {found.held:,} more are held."
                    )
                return
        if unfinished := [policy for policy in policies if not self._clean(policy)]:
            raise CommandError(f"{len(unfinished)} of {len(policies)} cleanups did not succeed.")

    def _clean(self, policy: Policy) -> bool:
        # A command that was killed leaves its run behind, and there may be no worker to adopt it.
        left = policy.runs.filter(state__in=ACTIVE_STATES, started_by=None, ignore_window=True).first()
        try:
            run = left or start_cleanup(SHELL, policy.pk, in_foreground=True)
        except Conflict as refusal:
            self.stdout.write(f"{policy}: not started. {refusal}")
            return False
        try:
            run = self._follow(policy, run)
        except KeyboardInterrupt:
            if runs.can_cancel(Run.objects.get(pk=run.pk)):
                runs.cancel(SHELL, run.pk)
            wrap_up(run.pk)
            unsettled = Run.objects.get(pk=run.pk).is_active
            state = "will be cancelled once its last batch is settled" if unsettled else "was cancelled"
            raise CommandError(f"Interrupted. Run {run.pk} {state}; what it deleted stays deleted.") from None
        skipped = "".join(f", {count:,} {reason}" for reason, count in run.skipped.items() if count)
        self.stdout.write(
            f"{policy}: run {run.pk} {run.state}, {run.deleted:,} deleted{skipped}. {why(run)}".strip()
        )
        return run.state == RunState.SUCCEEDED

    def _follow(self, policy: Policy, started: Run) -> Run:
        run = started
        # On a terminal the bar is redrawn in place; in a log, every line is kept, so it comes rarely.
        interval = 0.1 if self.stderr.isatty() else 30
        with tqdm(desc=str(policy), unit=" rows", unit_scale=True, mininterval=interval, leave=False) as bar:
            for run in drive(started.pk):
                if run.cause == Cause.STOPPED:  # it may be days before that is put right
                    runs.cancel(SHELL, run.pk)
                    wrap_up(run.pk)
                    raise CommandError(f"Run {run.pk} was cancelled. {why(run)}")
                bar.total = run.expected and max(run.expected, run.handled)
                bar.set_postfix_str(why(run), refresh=False)
                bar.update(run.handled - bar.n)
        return run
