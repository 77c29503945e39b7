from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from approvals.errors import Conflict
from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand
from retention.policies.models import Policy
from retention.policies.services import is_for_another_store
from retention.store import pin
from retention.store.connection import examine_store
from retention.store.grants import grant_script
from retention.store.rows import Finding, Level, StoreIdentity


class Command(ConsoleCommand):
    help = (
        "Checks the job store's connection, identity, schema, indexes and permissions, and says what to fix."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        either = parser.add_mutually_exclusive_group()
        either.add_argument("--accept", action="store_true", help="Pin the console to this job store.")
        parser.add_argument(
            "--moved",
            action="store_true",
            help="With --accept: it is the same job store at a new address, so approvals carry over.",
        )
        either.add_argument(
            "--print-grants", action="store_true", help="Print a least-privilege script for the DBA."
        )

    def handle(self, *args: Any, accept: bool, moved: bool, print_grants: bool, **options: Any) -> None:
        if moved and not accept:
            raise CommandError("--moved goes with --accept.")
        if print_grants:
            self.stdout.write(grant_script())
            return
        fitness = examine_store()
        first = fitness.findings[0]
        if first.level is Level.ERROR:
            raise CommandError(f"{first.message} {first.fix}".strip())
        findings = list(fitness.findings)
        if fitness.identity:
            if accept and fitness.level is not Level.ERROR:
                pin.accept(SHELL, fitness.identity, moved=moved)
            findings.append(self._identity(fitness.identity))
            findings += self._renewals()
        for finding in findings:
            self._show(finding)
        if any(finding.level is Level.ERROR for finding in findings):
            unaccepted = " It was not accepted." if accept else ""
            raise CommandError(f"The job store cannot be used until each error is fixed.{unaccepted}")

    def _identity(self, identity: StoreIdentity) -> Finding:
        # Only looking must not pin: the first store that someone checks may be the wrong one.
        if pin.pinned() is None:
            return Finding("identity", Level.OK, f"{identity} will be pinned on first use.")
        try:
            pin.check_pin(identity)
        except Conflict as refusal:
            return Finding("identity", Level.ERROR, str(refusal))
        return Finding("identity", Level.OK, f"The console is pinned to this store: {identity}.")

    def _renewals(self) -> list[Finding]:
        fix = "Renew it on its page, or run check_store --accept --moved if this is the same store."
        return [
            Finding(
                "approval", Level.WARNING, f"The policy for {policy} was approved for another store.", fix
            )
            for policy in Policy.objects.all()
            if policy.deletes and is_for_another_store(policy)
        ]

    def _show(self, finding: Finding) -> None:
        styles = {
            Level.OK: self.style.SUCCESS,
            Level.WARNING: self.style.WARNING,
            Level.ERROR: self.style.ERROR,
        }
        self.stdout.write(
            f"{styles[finding.level](f'{finding.level:<8}')}{finding.topic:<13}{finding.message}"
        )
        if finding.fix:
            self.stdout.write(f"{'':<21}Fix: {finding.fix}")
