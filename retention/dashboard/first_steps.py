"""From an empty installation to a first cleanup: the checklist, and policies that would suit the data."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import holders, reach
from retention.core.periods import keep_in_words
from retention.dashboard.tables import Standing
from retention.policies.conditions import Conditions, scope_in_words
from retention.policies.models import Policy
from retention.runs.models import Run, RunKind, RunState
from retention.safeguards.models import Safeguards
from retention.safeguards.services import SAFEGUARDS
from retention.store.filters import fold
from retention.store.pin import pinned
from retention.store.tables import Table

# A rule of thumb for a table that is still easy to search, back up and reindex.
COMFORTABLE_ROWS = 5_000_000
# Days to keep, most generous first. Failed jobs are kept longest, since each may be unfinished work.
_CHOICES = {Table.ARCHIVE: (90, 30, 14, 7), Table.DLQ: (180, 90, 30), Table.METRICS: (90, 30, 14, 7)}
_NIGHTLY = "30 2 * * *"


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


@dataclass(frozen=True)
class Suggestion:
    table: Table
    days: int
    queue: str = ""
    rows_per_day: int = 0
    older_rows: int | None = None  # in the whole table, whatever holds and other policies keep
    share: int = 0  # a queue's percentage of the table

    @property
    def scope(self) -> str:
        return scope_in_words(self.table, Conditions(self.queue or None))

    @property
    def keep(self) -> str:
        return keep_in_words(f"{self.days}d")

    @property
    def steady_rows(self) -> int:
        return self.rows_per_day * self.days

    @property
    def url(self) -> str:
        terms = {"table": self.table, "queue": self.queue, "keep": f"{self.days}d", "schedule": _NIGHTLY}
        query = {name: value for name, value in terms.items() if value}
        return f"{reverse('policies:new')}?{urlencode(query)}"


def suggest(standings: list[Standing]) -> list[Suggestion]:
    safeguards = Safeguards.current()
    suggestions = []
    for standing in standings:
        if standing.default or not standing.figure:
            continue
        table, rate = standing.table, standing.rows_per_day
        least = safeguards.minimum_for(table).days
        choices = [days for days in _CHOICES[table] if days >= least] or [least]
        days = next((days for days in choices if days * rate <= COMFORTABLE_ROWS), choices[-1])
        older = standing.figure.older_than.get(str(days))
        suggestions.append(Suggestion(table, days, rows_per_day=rate, older_rows=older))
        if table == Table.ARCHIVE and (shorter := [choice for choice in choices if choice < days]):
            suggestions += _for_the_busiest_queue(standing, shorter[0])
    return suggestions


def _for_the_busiest_queue(standing: Standing, days: int) -> list[Suggestion]:
    assert standing.figure
    queues = standing.figure.queues
    if len(queues) < 2:
        return []
    name, rows = queues[0]
    share = 100 * rows // sum(rows for _name, rows in queues)
    if share <= 50 or any(policy.folded_queue == fold(name) for policy in standing.queue_policies):
        return []
    return [Suggestion(standing.table, days, queue=name, share=share)]
