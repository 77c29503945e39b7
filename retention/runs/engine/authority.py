"""What a run may delete at this moment, worked out afresh from the records. Halt means nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from django.db.models import Case, Sum, When
from django.utils import timezone

from approvals.decisions import is_properly_approved
from approvals.host import Event
from approvals.models import Request
from retention.audit.actions import (
    CANCEL_ERASURE,
    CLOSE_ERASURE,
    ERASURE_END_ACTIONS,
    QUEUE_RUN,
    REQUEST_ACTIONS,
    RESUME_ERASURE,
    START_ERASURE,
)
from retention.audit.models import Entry, Outcome
from retention.clocks.services import earliest_now
from retention.core.periods import span_of
from retention.exports.models import Export
from retention.holds.coverage import Coverage
from retention.policies.models import Policy
from retention.policies.rules import Rule, Rules
from retention.policies.services import accepted_losses, is_approved, is_for_another_store
from retention.runs.engine.copies import Copies, demanding_rivals, demands_of_rivals
from retention.runs.engine.sealing import rows_are_of_the_erasure, rows_are_those_approved
from retention.runs.erased import APPROVAL_LIFE
from retention.runs.errors import Cause, Halt
from retention.runs.models import Batch, BatchState, Run, RunKind, RunState
from retention.runs.terms import ApprovedRows, CleanupTerms, Demand, PurgeTerms, RestoreRequestTerms
from retention.safeguards.models import Safeguards
from retention.safeguards.services import minimum_was_raised, stricter
from retention.store.additions import Losses
from retention.store.filters import Filter, Selection, by_kind
from retention.store.pin import is_for_pinned_store, is_pinned
from retention.store.rows import Row, from_stamp, to_stamp
from retention.store.tables import Table

ALLOWANCE_PERIOD = timedelta(hours=24)


@dataclass(frozen=True)
class Mandate:
    reach: Selection  # before holds
    cutoff: datetime | None = None
    coverage: Coverage = field(default_factory=Coverage)
    copies: Copies = field(default_factory=Copies)
    # Where only some rows need a copy, a first pass leaves those out, and a second looks for them alone.
    put_off: tuple[Filter, ...] = ()
    taken_up: tuple[Filter, ...] | None = None  # None until the second pass
    # Of `reach.excluding` and `put_off`, those that came after the run's terms, so that an intent needs them.
    unforeseen: tuple[Filter, ...] = ()
    accepted_losses: Losses = field(default_factory=list)  # what its export may lack
    allowance: int | None = None  # set for a purge that nobody approved

    @property
    def exporting(self) -> bool:
        """Whether the rows that go now are exported."""
        return self.copies.are_of_all or bool(self.taken_up is not None and self.copies.demands)

    @property
    def unheld(self) -> Selection:
        """The rows of both passes."""
        return replace(self.reach, excluding=self.reach.excluding + self.coverage.filters)

    @cached_property
    def selection(self) -> Selection:
        """The whole predicate, which every delete repeats."""
        return replace(self.reach, excluding=self.unheld.excluding + self.put_off)

    @property
    def sought(self) -> Selection:
        """The rows to look for. The second pass must not meet again those that the first has skipped."""
        if self.taken_up is None:
            return self.selection
        return replace(self.reach, excluding=(*self.selection.excluding, Filter(unless=self.taken_up)))

    @cached_property
    def is_left_to_others(self) -> Callable[[Row], bool]:
        return by_kind(lambda row: any(one.matches(row) for one in self.reach.excluding))

    @cached_property
    def is_put_off(self) -> Callable[[Row], bool]:
        return by_kind(lambda row: any(one.matches(row) for one in self.put_off))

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
    if run.kind == RunKind.ERASURE:
        return _erasure_mandate(run, current)
    return _purge_mandate(run, current) if run.kind == RunKind.PURGE else _cleanup_mandate(run, current)


def exports(run: Run, current: Safeguards) -> bool:
    """Whether a run must copy all its rows, by its own terms and the safeguards."""
    if run.kind == RunKind.ERASURE:
        return False
    required = stricter(run.safeguards, current).export_required
    if run.kind == RunKind.CLEANUP:
        terms = CleanupTerms.read(run.terms)
        return (required or bool(terms.export_keep)) if run.table == Table.DLQ else terms.export
    if PurgeTerms.read(run.terms).skip_export:
        # A waiver does not reach a safeguard that was switched on since.
        return required and not Safeguards(**run.safeguards).export_required
    return required or bool(run.request and ApprovedRows.read(run.request.findings).export_keep)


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
    if run.erasure and not rows_are_of_the_erasure(run, run.erasure, thorough=not steady):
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
    rows, rules = ApprovedRows.read(request.findings), stricter(run.safeguards, current)
    any_age = terms.waive_minimum and not _waiver_has_lapsed(run, current)
    cutoff = None if any_age else _clock(run) - rules.minimum_for(Table.DLQ)
    return Mandate(
        reach=Selection(Table.DLQ, Filter(), to_stamp(cutoff) if cutoff else None),
        cutoff=cutoff,
        coverage=Coverage.of(Table.DLQ, run.clock),
        copies=_copies(run, rules, [Demand(Filter(), rows.export_keep)] if exports(run, current) else []),
        accepted_losses=rows.losses,
        allowance=rules.unapproved_rows_per_day if unapproved else None,
    )


def _waiver_has_lapsed(run: Run, current: Safeguards) -> bool:
    """A purge's waiver was given against the minimum as it stood. Raising that ends it for good."""
    if current.minimum_dlq_days > Safeguards(**run.safeguards).minimum_dlq_days:
        return True
    own = Entry.objects.filter(subject=run.subject.reference, outcome=Outcome.OK)
    queued = own.filter(action=QUEUE_RUN.code).first()
    return queued is not None and minimum_was_raised(Table.DLQ, since=queued)


def _erasure_mandate(run: Run, current: Safeguards) -> Mandate:
    request = Request.objects.filter(pk=run.erasure_id or 0, kind="erasure").first()
    grants = Entry.objects.filter(action=REQUEST_ACTIONS[Event.GRANT].code, outcome=Outcome.OK)
    granted = grants.filter(subject=f"request:{run.erasure_id}").first()
    if not (request and granted and request.final_quorum and is_properly_approved(request)):
        raise Halt(Cause.NOT_APPROVED)
    if run.table not in (Table.DLQ, Table.ARCHIVE) or not _is_under_way(request):
        raise Halt(Cause.NOT_APPROVED)
    if not is_for_pinned_store(request):
        raise Halt(Cause.DIFFERENT_STORE)
    if earliest_now() > (request.closed_at or granted.at) + APPROVAL_LIFE:
        raise Halt(Cause.STOOD_TOO_LONG)
    # Its approver waived the minimum as it stood.
    has_lapsed = minimum_was_raised(run.table, since=granted)
    cutoff = _clock(run) - current.minimum_for(run.table) if has_lapsed else None
    return Mandate(
        reach=Selection(Table(run.table), Filter(), to_stamp(cutoff) if cutoff else None),
        cutoff=cutoff,
        coverage=Coverage.against_erasure(run.table, run.clock),
    )


def _is_under_way(erasure: Request) -> bool:
    """Its request stays approved after the case was cancelled or has ended, so the history must say."""
    going = {START_ERASURE.code, RESUME_ERASURE.code}
    over = {action.code for action in (CANCEL_ERASURE, CLOSE_ERASURE, *ERASURE_END_ACTIONS.values())}
    turns = Entry.objects.filter(subject=f"erasure:{erasure.pk}", action__in=going | over)
    return (
        turns.exclude(outcome=Outcome.REFUSED).order_by("id").values_list("action", flat=True).last() in going
    )


def _cleanup_mandate(run: Run, current: Safeguards) -> Mandate:
    policy = Policy.objects.filter(pk=run.policy_id or 0, table=run.table).first()
    terms = CleanupTerms.read(run.terms)
    span = span_of(terms.keep)
    if policy is None or not policy.deletes or policy.span > span:
        raise Halt(Cause.POLICY_GONE)
    safeguards = stricter(run.safeguards, current)
    rules = Rules.of(run.table, safeguards)
    rule = rules[policy]
    if (policy.table == Table.DLQ or rule.goes_under_minimum) and not is_approved(policy):
        raise Halt(Cause.NOT_APPROVED)
    if is_for_another_store(policy):
        raise Halt(Cause.OTHER_STORES_POLICY)
    # A waiver that was given after the run began does not reach it.
    waived = terms.waive_minimum and rule.goes_under_minimum
    cutoff = _clock(run) - (span if waived else max(span, rule.minimum))
    if terms.counted_to:
        cutoff = min(cutoff, from_stamp(terms.counted_to))
    reach = rules.reach(rule)
    unproven = rules.shared_with(rule, partial(_has_unproven_waiver, rule)) if waived else ()
    # Rows that another policy had when the run began stay, even if that policy has gone since.
    excluding = tuple(dict.fromkeys((*terms.excluding, *reach.excluding, *unproven)))
    mandate = Mandate(
        reach=replace(reach, excluding=excluding, cutoff=to_stamp(cutoff)),
        cutoff=cutoff,
        coverage=Coverage.of(run.table, run.clock),
    )
    return _with_copies(mandate, run, rules, rule)


def _has_unproven_waiver(rule: Rule, rival: Rule) -> bool:
    """Without its waiver, that rival would keep the rows for the minimum."""
    return rival.span <= rule.span and not is_approved(rival.policy)


def _with_copies(mandate: Mandate, run: Run, rules: Rules, rule: Rule) -> Mandate:
    """Whatever was demanded when the run began, or is now."""
    terms = CleanupTerms.read(run.terms)
    own = [Demand(Filter(), terms.export_keep)] if exports(run, rules.safeguards) else []
    own += [Demand(Filter(), rule.policy.export_keep or None)] if rule.exports else []
    others = tuple(dict.fromkeys((*terms.demands_of_others, *demands_of_rivals(rules, rule))))
    mandate = replace(mandate, copies=_copies(run, rules.safeguards, [*own, *others]))
    if not exports(run, Safeguards(**run.safeguards)):
        apart = tuple(dict.fromkeys(demand.rows for demand in others))
        mandate = replace(mandate, taken_up=apart) if run.in_second_pass else replace(mandate, put_off=apart)
    foreseen = set(terms.left_out_of_ranges)
    unforeseen = tuple(one for one in mandate.reach.excluding + mandate.put_off if one not in foreseen)
    mandate = replace(mandate, unforeseen=unforeseen)
    # What a copy may lack is for the policies that ask for that copy to accept.
    asking = [rule] if own or not mandate.exporting else demanding_rivals(rules, rule) or [rule]
    first, *rest = (accepted_losses(each.policy) for each in asking)
    return replace(mandate, accepted_losses=[loss for loss in first if all(loss in also for also in rest)])


def _copies(run: Run, safeguards: Safeguards, demands: list[Demand]) -> Copies:
    usual = timedelta(days=safeguards.export_keep_days)
    return Copies(tuple(demands), usual, at_least_usual=run.table == Table.DLQ)


def _clock(run: Run) -> datetime:
    return run.clock or timezone.now()
