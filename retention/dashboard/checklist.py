"""The steps from an empty installation to a first cleanup. Each is read from the facts, never ticked."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.quorum import reach
from retention.accounts.roles import holders
from retention.policies.models import Policy
from retention.runs.models import Run, RunKind, RunState
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS
from retention.store.pin import pinned


@dataclass(frozen=True)
class Step:
    title: str
    done: bool
    text: str
    url: str
    action: str
    command: str = ""


def first_steps() -> list[Step]:
    """Empty once a cleanup has succeeded and nothing before it is left open."""
    steps = [
        Step(
            _("Connect the job store"),
            pinned() is not None,
            _("Point the console at the queue's database, and check its indexes and permissions."),
            reverse("dashboard:store"),
            _("Check the job store"),
        ),
        Step(
            _("Add a second person"),
            holders(Role.OPERATOR).exists() and reach().reachable,
            _(
                "An operator asks for a purge, and someone else approves it. "
                "Make the first approver in a shell on the console's host:"
            ),
            reverse("accounts:people"),
            _("See people"),
            "retention-console add_user NAME --role approver",
        ),
        Step(
            _("Make the five decisions"),
            Safeguards.current().answers.keys() >= SAFEGUARDS.keys(),
            _("Say how long failed jobs are safe and who may purge them, or confirm the defaults."),
            reverse("safeguards:detail"),
            _("Open the safeguards"),
        ),
        Step(
            _("Choose policies"),
            Policy.objects.exists(),
            _("A policy says how long a table keeps its rows. Nothing is deleted until you make one."),
            reverse("policies:new"),
            _("New policy"),
        ),
        Step(
            _("Run a first cleanup"),
            Run.objects.filter(kind=RunKind.CLEANUP, state=RunState.SUCCEEDED).exists(),
            _("Open a policy and run it. A trial run stops after as many rows as you say."),
            reverse("policies:list"),
            _("Open the policies"),
        ),
    ]
    return [] if all(step.done for step in steps) else steps
