"""What a run may delete at this moment, worked out afresh from the records. Halt means nothing."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.db.models import Case, Sum, When
from django.utils import timezone

from approvals.decisions import is_properly_approved
from approvals.models import Request
from retention.clocks.services import earliest_now
from retention.core.periods import span_of
from retention.exports.models import Export
from retention.holds.coverage import Coverage
from retention.policies.models import Policy
from retention.policies.rules import Rules
from retention.policies.services import accepted_losses, is_approved, is_for_another_store
from retention.runs.engine.sealing import rows_are_those_approved
from retention.runs.errors import Cause, Halt
from retention.runs.models import Batch, BatchState, Run, RunKind, RunState
from retention.runs.terms import ApprovedRows, CleanupTerms, PurgeTerms, RestoreRequestTerms
from retention.safeguards.models import Safeguards
from retention.safeguards.services import stricter
from retention.store.additions import Losses
from retention.store.filters import Filter, Selection
from retention.store.pin import is_for_pinned_store, is_pinned
from retention.store.rows import from_stamp, to_stamp
from retention.store.tables import Table

ALLOWANCE_PERIOD = timedelta(hours=24)


@dataclass(frozen=True)
class Mandate:
    reach: Selection  # before holds
    cutoff: datetime | None = None
    coverage: Coverage = field(default_factory=Coverage)
    exporting: bool = False
    export_keep_days: int = 0
    accepted_losses: Losses = field(default_factory=list)  # what its export may lack
    allowance: int | None = None  # set for a purge that nobody approved

    @property
    def selection(self) -> Selection:
        """The whole predicate, which every delete repeats."""
        return replace(self.reach, excluding=self.reach.excluding + self.coverage.filters)

    @property
    def traces_rows(self) -> bool:
        """Whether each row that goes needs a record, so that it can be traced or restored."""
        return self.reach.table == Table.DLQ or self.exporting


def mandate_for(run: Run) -> Mandate:
    if run.store and not is_pinned(run.store):
        raise Halt(Cause.DIFFERENT_STORE)
    if run.kind == RunKind.RESTORE:
        return _restore_mandate(run)
    current = Safeguards.current()
    return _purge_mandate(run, current) if run.kind == RunKind.PURGE else _cleanup_mandate(run, current)


def exports(run: Run, current: Safeguards) -> bool:
    """Whether a purge or a cleanup must copy its rows, by its own terms and the safeguards."""
    if run.table != Table.DLQ:
        return CleanupTerms.read(run.terms).export
    required = stricter(run.safeguards, current).export_required
    waived = run.kind == RunKind.PURGE and PurgeTerms.read(run.terms).skip_export
    # A waiver does not reach a safeguard that was switched on since.
    return required and not (waived and Safeguards(**run.safeguards).export_required)


def check_allowance(allowance: int, rows: int) -> None:
    recent = Batch.objects.filter(
        opened_at__gt=earliest_now() - ALLOWANCE_PERIOD, run__request__final_quorum=0
    ).exclude(state=BatchState.ABANDONED)
    # The other rows of a batch in doubt are in a later batch too.
    taken = Case(When(state=BatchState.IN_DOUBT, then="in_doubt"), default="size")
    if recent.aggregate(rows=Sum(taken, default=0))["rows"] + rows > allowance:
        raise Halt(Cause.ALLOWANCE)


def approval_lasts_until(run: Run) -> datetime:
    """If a purge stands stopped from now on. All its stops count together, so resuming renews nothing."""
    hours = stricter(run.safeguards, Safeguards.current()).request_expiry_hours
    return run.stands_since + timedelta(hours=hours, seconds=-run.stood_seconds)


def check_not_stood_too_long(run: Run, now: datetime) -> None:
    if run.kind == RunKind.PURGE and now > approval_lasts_until(run):
        raise Halt(Cause.STOOD_TOO_LONG)


def check_rows(run: Run) -> None:
    """Reading every row takes a while, so between two slices of a steady run they are only counted."""
    steady = run.state == RunState.RUNNING and not run.deaths
    if run.kind == RunKind.PURGE and not (
        run.request and rows_are_those_approved(run.request, thorough=not steady)
    ):
        raise Halt(Cause.ROWS_ALTERED)


def _restore_mandate(run: Run) -> Mandate:
    if run.source is None or not Export.objects.filter(run_id=run.source.pk, removed_at=None).exists():
        raise Halt(Cause.EXPORT_GONE)
    if not is_pinned(run.source.store):
        request = Request.objects.filter(pk=run.request_id or 0, kind="restore").first()
        agreed = (
            request
            and RestoreRequestTerms.read(request.terms).run == run.source.pk
            and is_for_pinned_store(request)
        )
        if not (request and agreed and is_properly_approved(request)):
            raise Halt(Cause.DIFFERENT_STORE)
    return Mandate(Selection(Table(run.table)))


def _purge_mandate(run: Run, current: Safeguards) -> Mandate:
    request = Request.objects.filter(pk=run.request_id or 0, kind="purge", rowset=run.rowset_id).first()
    if request is None or run.table != Table.DLQ or not is_properly_approved(request):
        raise Halt(Cause.NOT_APPROVED)
    if not is_for_pinned_store(request):
        raise Halt(Cause.DIFFERENT_STORE)
    terms, unapproved = PurgeTerms.read(request.terms), not request.final_quorum
    if unapproved and (terms.waive_minimum or terms.skip_export):
        raise Halt(Cause.NOT_APPROVED)
    approved, rules = Safeguards(**run.safeguards), stricter(run.safeguards, current)
    # A waiver was given against the safeguard as it stood. It does not reach one that was tightened since.
    any_age = terms.waive_minimum and rules.minimum_dlq_days == approved.minimum_dlq_days
    cutoff = None if any_age else _clock(run) - rules.minimum_for(Table.DLQ)
    return Mandate(
        reach=Selection(Table.DLQ, Filter(), to_stamp(cutoff) if cutoff else None),
        cutoff=cutoff,
        coverage=Coverage.of(Table.DLQ, run.clock),
        exporting=exports(run, current),
        export_keep_days=rules.export_keep_days,
        accepted_losses=ApprovedRows.read(request.findings).losses,
        allowance=rules.unapproved_rows_per_day if unapproved else None,
    )


def _cleanup_mandate(run: Run, current: Safeguards) -> Mandate:
    policy = Policy.objects.filter(pk=run.policy_id or 0, table=run.table).first()
    terms = CleanupTerms.read(run.terms)
    span = span_of(terms.keep)
    if policy is None or not policy.deletes or policy.span > span:
        raise Halt(Cause.POLICY_GONE)
    if policy.table == Table.DLQ and not is_approved(policy):
        raise Halt(Cause.NOT_APPROVED)
    if is_for_another_store(policy):
        raise Halt(Cause.OTHER_STORES_POLICY)
    rules = stricter(run.safeguards, current)
    cutoff = _clock(run) - max(span, rules.minimum_for(run.table))
    if terms.counted_to:
        cutoff = min(cutoff, from_stamp(terms.counted_to))
    policies = Rules.of(run.table, rules)
    reach = policies.reach(policies[policy])
    # Rows that another policy had when the run began stay, even if that policy has gone since.
    excluding = tuple(dict.fromkeys((*terms.excluding, *reach.excluding)))
    return Mandate(
        reach=replace(reach, excluding=excluding, cutoff=to_stamp(cutoff)),
        cutoff=cutoff,
        coverage=Coverage.of(run.table, run.clock),
        exporting=exports(run, current) or (run.table != Table.DLQ and policy.export),
        export_keep_days=rules.export_keep_days,
        accepted_losses=accepted_losses(policy),
    )


def _clock(run: Run) -> datetime:
    return run.clock or timezone.now()
