"""The worker's part in each erasure. A turn goes on where the last one stopped, and may have a duplicate."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import InterfaceError, InternalError, OperationalError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from approvals import services as requests
from approvals.errors import Conflict
from retention.audit.recording import serialized
from retention.core.errors import ExpectedFailure, frames_only
from retention.core.log_context import bound
from retention.core.retelling import retold
from retention.erasures import bookkeeping, outcome, stages
from retention.erasures.models import WORKING_STAGES, Erasure, Overtaken, Stage
from retention.erasures.scanning import Scan
from retention.installation.services import DeletionStopped, check_may_delete
from retention.keys.errors import KeyProblem
from retention.notifications.outbox import in_installation_language
from retention.runs.errors import Cause, Wait
from retention.runs.models import UNFINISHED_STATES, RunState, is_to_come
from retention.runs.transitions import has_batch_in_flight
from retention.storage.errors import StorageUnavailable
from retention.store.connection import open_store
from retention.store.errors import StoreUnavailable
from retention.store.interface import JobStore
from retention.store.pin import check_is_for_pinned_store, check_pin
from retention.worker import pulse
from retention.worker.pulse import HasTime

logger = logging.getLogger(__name__)

_STATEMENT_SECONDS = 120
_RETRY_SECONDS = 10
_OVERDUE_AFTER = timedelta(hours=1)
_NO_SECOND_SCAN = gettext_noop("It was cancelled, so no second scan was made.")
_RAN_OUT = gettext_noop("It had not ended 30 days after its approval, so it was stopped.")


def work_on_erasures(has_time: HasTime | None = None) -> None:
    has_time = has_time or pulse.one_turn()
    due = Erasure.objects.filter(stage__in=WORKING_STAGES).exclude(is_to_come("wake_at"))
    for number, pk in enumerate(list(due.order_by("wake_at").values_list("pk", flat=True))):
        if number and not has_time():
            return  # the others are first in the next turn
        if (erasure := due.select_related("request").filter(pk=pk).first()) is not None:
            with bound(erasure=pk), suppress(Overtaken):
                while _attempt(erasure, has_time):
                    pass


def _attempt(erasure: Erasure, has_time: HasTime) -> bool:
    """Whether there is more to do at once."""
    # After a failure the object may hold writes that were rolled back, so the case is read afresh.
    # If it has moved on meanwhile, the failure is no longer its own.
    still = Erasure.objects.select_for_update().filter(pk=erasure.pk, stage=erasure.stage, scan=erasure.scan)
    try:
        return _advance(erasure, has_time)
    except Wait as wait:
        _wait(still, str(wait.cause.label) if wait.cause else "", wait.seconds)
    except (StoreUnavailable, StorageUnavailable, DeletionStopped) as error:
        _wait(still, str(error), _RETRY_SECONDS)
    except (ExpectedFailure, Conflict) as error:
        _give_up(still, str(error), RunState.INCOMPLETE if isinstance(error, KeyProblem) else RunState.FAILED)
    except (Overtaken, OperationalError, InterfaceError, InternalError):
        raise
    except Exception as error:
        bug = frames_only(error)  # its message could quote a value
        logger.error("Erasure %s met an unexpected %s", erasure.pk, type(error).__name__, exc_info=bug)
        _give_up(still, str(Cause.BUG.label), RunState.FAILED)
    return False


def _advance(erasure: Erasure, has_time: HasTime) -> bool:
    if erasure.stage == Stage.STARTING:
        return _start_a_round(erasure, has_time)
    if erasure.stage == Stage.ERASING:
        return _follow_the_runs(erasure)
    return erasure.stage in WORKING_STAGES and _scan(erasure, has_time)


def _start_a_round(erasure: Erasure, has_time: HasTime) -> bool:
    for pages, _step in enumerate(bookkeeping.list_rows(erasure)):
        if pages and not has_time():
            return _give_way(erasure)
    with serialized():
        stages.begin_round(erasure)
    return True


def _follow_the_runs(erasure: Erasure) -> bool:
    if any(run.state in UNFINISHED_STATES or has_batch_in_flight(run) for run in erasure.latest_runs()):
        return False
    if erasure.is_cancelled:
        bookkeeping.withdraw_rows(erasure)  # beforehand, to spare the lock
    with serialized():
        if erasure.has_run_out:
            stages.end(erasure, RunState.FAILED, stays_open=False, problem=_RAN_OUT)
        elif erasure.is_cancelled:
            stages.end(erasure, RunState.CANCELLED, stays_open=False, problem=_NO_SECOND_SCAN)
        else:
            stages.begin_check(erasure)
    return True


def _scan(erasure: Erasure, has_time: HasTime) -> bool:
    if erasure.stage == Stage.CHECKING:
        check_may_delete(exporting=True)  # a copy, or a restored backup, must not certify either
    with open_store(time_limit=_STATEMENT_SECONDS) as store:
        check_pin(store.identity())
        check_is_for_pinned_store(erasure.request)
        is_through = Scan(store, erasure).go_on(has_time)
        # Not sooner, or an obstacle that the scan meets each time would never look old.
        if erasure.waiting_since:
            erasure.write(state=RunState.RUNNING if erasure.scan else RunState.QUEUED, **stages.UNHINDERED)
        if not is_through:
            return _give_way(erasure)
        if erasure.stage == Stage.FINDING:
            findings = outcome.findings_of(erasure)
            with serialized():
                erasure.write(stage=Stage.AWAITING)
                requests.submit(erasure.pk, findings=findings)
        elif erasure.rounds_left and stages.has_anything_moved(erasure):
            erasure.write(stage=Stage.STARTING)
        else:
            _conclude(store, erasure)
    return True


def _conclude(store: JobStore, erasure: Erasure) -> None:
    remaining = outcome.remaining_after_scan(store, erasure)
    erasure.write(hold_ids=outcome.holds_that_keep(erasure))
    if not remaining.unsearched:
        bookkeeping.note_what_has_gone(erasure)
    with serialized():
        stages.conclude(erasure, remaining)


def _give_way(erasure: Erasure) -> bool:
    erasure.write(wake_at=timezone.now())  # behind the others
    return False


@in_installation_language()
def _wait(still: QuerySet[Erasure], problem: str, seconds: float) -> None:
    with serialized():
        for erasure in still.all():
            now = timezone.now()
            since = erasure.waiting_since or now
            state = RunState.QUEUED if erasure.stage == Stage.FINDING else RunState.WAITING
            wake_at = now + timedelta(seconds=seconds)
            erasure.write(state=state, problem=problem, waiting_since=since, wake_at=wake_at)
            if now - since > _OVERDUE_AFTER:
                title, once = _("%(erasure)s is overdue"), f"erasure.waits:{erasure.pk}:{since:%Y%m%d%H%M%S}"
                stages.tell_operators(erasure, "erasure.overdue", title, retold(problem), once=once)


def _give_up(still: QuerySet[Erasure], problem: str, state: RunState) -> None:
    # On its own first: if ending it fails too, it must not keep every other erasure from its turn.
    _wait(still, problem, _RETRY_SECONDS)
    with serialized():
        # One that is erasing only waits, since it cannot end before its runs have.
        for erasure in still.exclude(stage=Stage.ERASING):
            if erasure.stage == Stage.FINDING:
                requests.fail(erasure.pk, why=problem)
            else:
                stages.end(erasure, state, stays_open=True, problem=problem)
