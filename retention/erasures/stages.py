"""An erasure's changes of stage. Callers hold the console's lock.

    finding → awaiting → starting → erasing → checking → ended
                            ↑___________________|__________|
                             a row has moved, or a person resumes it

The scan after each round is also what follows a row: it finds it, by its version, wherever it now is.
"""

from contextlib import suppress

from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.audit.actions import ERASURE_END_ACTIONS, START_ERASURE
from retention.audit.models import Outcome
from retention.audit.recording import record
from retention.core.actors import WORKER, Actor
from retention.erasures import outcome
from retention.erasures.bookkeeping import list_of, list_rows, withdraw_rows
from retention.erasures.certificates import issue_certificate
from retention.erasures.models import TABLES, Erasure, GapKind, Stage, Standing
from retention.erasures.outcome import Remaining
from retention.erasures.reminders import settle_earlier_cases
from retention.erasures.scanning import begin_values
from retention.keys.errors import KeyProblem
from retention.notifications.outbox import in_installation_language, notify
from retention.runs.models import Rewrite, RowSet, Run, RunKind, RunState
from retention.runs.services import cancel_unfinished, queue_run
from retention.store.tables import Table

# Rows that keep moving are then reported rather than chased.
_MOST_ROUNDS = 3
_TO_BE_REMOVED = (GapKind.PARTIAL, GapKind.VERSIONS)
UNHINDERED = {"problem": "", "waiting_since": None}


def start(erasure: Erasure) -> None:
    """On approval, and on each resume."""
    if erasure.stage == Stage.AWAITING:
        record(WORKER, START_ERASURE, erasure.subject, details={"reference": erasure.terms.reference})
    erasure.write(
        stage=Stage.STARTING,
        state=RunState.QUEUED,
        rounds_left=_MOST_ROUNDS,
        remaining=None,
        hold_ids=[],
        finished_at=None,
        settled_at=None,
        wake_at=timezone.now(),
        **UNHINDERED,
    )


def begin_round(erasure: Erasure) -> None:
    """A run for each table in which the latest scan found something to do."""
    for _page in list_rows(erasure):  # whatever the worker has not listed beforehand
        pass
    last = Run.objects.order_by("pk").values_list("pk", flat=True).last() or 0
    for table in TABLES:
        matches = erasure.latest_matches().filter(table=table, standing=Standing.ERASABLE)
        files = set(matches.exclude(file="").values_list("file", flat=True).distinct())
        files |= set(
            erasure.latest_gaps().filter(table=table, kind__in=_TO_BE_REMOVED).values_list("name", flat=True)
        )
        if files or table in erasure.lists:
            _queue(erasure, table, list_of(erasure, table), sorted(files))
    erasure.write(
        stage=Stage.ERASING,
        state=RunState.RUNNING,
        rounds_left=erasure.rounds_left - 1,
        first_run_id=last + 1,
        lists={},
        listed_to=0,
        **UNHINDERED,
    )


def _queue(erasure: Erasure, table: Table, rowset: RowSet, files: list[str]) -> None:
    rowset.traced = True
    rowset.save(update_fields=["traced"])
    request = erasure.request
    run = Run(
        kind=RunKind.ERASURE,
        table=table,
        started_by=request.requester,
        erasure=request,
        rowset=rowset,
        terms=request.terms,
        reason=request.reason,
        store=erasure.terms.store,
        expected=rowset.last_seq,
    )
    queue_run(WORKER, run, {"row_count": run.expected, "file_count": len(files)})
    Rewrite.objects.bulk_create(Rewrite(run=run, name=name) for name in files)


def begin_check(erasure: Erasure) -> None:
    scan = begin_values(erasure.scan + 1)
    erasure.write(
        stage=Stage.CHECKING, state=RunState.RUNNING, scan_began_at=timezone.now(), **scan, **UNHINDERED
    )


def has_anything_moved(erasure: Erasure) -> bool:
    """Whether the latest scan found work that the round before it did not have."""
    earlier = erasure.matches.filter(scan=erasure.scan - 1, standing=Standing.ERASABLE)
    same = earlier.filter(version=OuterRef("version"), file=OuterRef("file"), digest=OuterRef("digest"))
    tried = Rewrite.objects.filter(run__in=erasure.latest_runs().values("pk")).values("name")
    return (
        erasure.latest_matches().filter(~Exists(same), standing=Standing.ERASABLE).exists()
        or erasure.latest_gaps().filter(kind__in=_TO_BE_REMOVED).exclude(name__in=tried).exists()
    )


def conclude(erasure: Erasure, remaining: Remaining) -> None:
    """After a whole second scan."""
    state = RunState.SUCCEEDED if remaining.is_only_held else RunState.INCOMPLETE
    problem = outcome.why_incomplete(erasure, remaining)
    end(erasure, state, remaining=remaining, stays_open=remaining.can_be_lessened, problem=problem)


def end(
    erasure: Erasure,
    state: RunState,
    *,
    stays_open: bool,
    remaining: Remaining | None = None,
    problem: str = "",
) -> None:
    """Of an approved erasure."""
    totals = {"erased": outcome.erased_by(erasure), "remaining": remaining and remaining.as_json()}
    failed = state in (RunState.INCOMPLETE, RunState.FAILED)
    entry = record(
        WORKER,
        ERASURE_END_ACTIONS[state],
        erasure.subject,
        details={"state": str(state), "reference": erasure.terms.reference, **totals},
        reason=problem,
        outcome=Outcome.FAILED if failed else Outcome.OK,
    )
    RowSet.objects.filter(pk__in=list(erasure.lists.values())).update(pruned_at=timezone.now())
    erasure.write(
        lists={},
        listed_to=0,
        holds_seen="",
        stage=Stage.ENDED,
        state=state,
        problem=problem,
        remaining=totals["remaining"],
        entry_id=entry.id,
        finished_at=timezone.now(),
    )
    if state == RunState.SUCCEEDED:
        close(erasure)
        settle_earlier_cases(erasure)
    elif not stays_open:
        close_unfinished(erasure)
    with suppress(KeyProblem):  # a chore issues it once the key is back
        issue_certificate(erasure)
    _tell(erasure, failed=failed)


def close(erasure: Erasure) -> None:
    erasure.write(sealed=None, closed_at=erasure.closed_at or timezone.now())


def close_unfinished(erasure: Erasure) -> None:
    """Of an approved erasure that has ended."""
    withdraw_rows(erasure)
    close(erasure)


def cancel(actor: Actor, erasure: Erasure) -> None:
    """It ends, with no second scan, once its runs have stopped."""
    close(erasure)
    erasure.write(
        is_cancelled=True, stage=Stage.ERASING, state=RunState.RUNNING, wake_at=timezone.now(), **UNHINDERED
    )
    cancel_unfinished(actor, erasure.latest_runs())


@in_installation_language()
def _tell(erasure: Erasure, *, failed: bool) -> None:
    title = _("%(erasure)s has ended: %(state)s") % {
        "erasure": erasure,
        "state": RunState(erasure.state).label.lower(),
    }
    notify(
        event=f"erasure.{erasure.state}",
        title=title,
        body=" ".join(
            filter(None, [erasure.problem, *(f["problem"] for f in outcome.files_in_the_way(erasure)[:3])])
        ),
        path=erasure.get_absolute_url(),
        people={erasure.request.requester, *(holders(Role.OPERATOR) if failed else ())},
    )


def tell_operators(erasure: Erasure, event: str, title: str, body: str, *, once: str = "") -> None:
    path, people = erasure.get_absolute_url(), holders(Role.OPERATOR)
    notify(event=event, title=title % {"erasure": erasure}, body=body, path=path, people=people, once=once)
