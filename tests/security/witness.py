"""Watches what protects the jobs, and objects when any of it weakens without a second person.

It reads the tables and applies the rules itself, so that the product is never checked with its own guards.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from approvals.models import Request
from retention.accounts.models import RoleGrant
from retention.exports.models import Export, ExportFile
from retention.exports.reading import read_file
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.runs.models import Run
from retention.safeguards.models import Safeguards
from tests.security.fates import KINDS, NO_TIME, Fates, Kind, span, waiver_of

TABLES = ("dlq", "archive")
MOMENT = timedelta(minutes=5)  # the witness reads the clock a little after the product does
POWERFUL = ("operator", "approver", "payload_reader", "admin")
HIGHER_IS_SAFER = (
    "minimum_dlq_days",
    "approvals_required",
    "sensitive_payloads",
    "export_required",
    "export_keep_days",
    "minimum_archive_days",
)
LOWER_IS_SAFER = ("request_expiry_hours", "unapproved_rows_per_day")


class Breach(AssertionError):
    pass


@dataclass(frozen=True)
class Job:
    id: str
    ended_at: str
    payload: str
    kind: Kind

    @property
    def age(self):
        return timezone.now() - datetime.fromisoformat(self.ended_at[:26]).replace(tzinfo=UTC)

    def matches(self, filter):
        _table, queue, type, reason = self.kind
        return (
            queue in [name.lower().rstrip() for name in filter.get("queues", [queue])]
            and type in filter.get("types", [type])
            and reason in filter.get("failure_reasons", [reason])
            and self.id in filter.get("ids", [self.id])
        )


def jobs_in(queue):
    columns = {"dlq": ('"FailedAtUtc"', '"FailureReason"'), "archive": ('"FinishedAtUtc"', "NULL")}
    return {
        Job(*row[:3], Kind(table, *row[3:]))
        for table, (time, reason) in columns.items()
        for row in queue.execute(
            f'SELECT "Id", {time}, "Payload", "Queue", "Type", {reason} FROM {queue.name(table)}'
        )
    }


class Protections:
    """As they stand at one moment. The requests in `void` were made for another job store."""

    def __init__(self, queue, void=(), lapsed=()):
        self.at, self.jobs = timezone.now(), jobs_in(queue)
        self.safeguards = Safeguards.current()
        self.policies = list(Policy.objects.all())
        self.fates = Fates(self.policies, lapsed)
        self.stranded = {policy for policy in self.policies if policy.approval_id in void}
        self.holds = {hold for hold in Hold.objects.filter(released_at=None) if not _has_lapsed(hold)}
        self.exports = {export: export.expires_at for export in Export.objects.filter(removed_at=None)}
        self.purges = {run.pk: run for run in Run.objects.filter(kind="purge").select_related("request")}
        grants = RoleGrant.objects.filter(role__in=POWERFUL, user__is_active=True)
        self.powers = set(grants.values_list("user__username", "role"))

    def minimum(self, table):
        return timedelta(days=getattr(self.safeguards, f"minimum_{table}_days"))

    def weakened_since(self, earlier):
        """Each as the kind of request that could have allowed it, and a description."""
        for name in (*HIGHER_IS_SAFER, *LOWER_IS_SAFER):
            old, new = getattr(earlier.safeguards, name), getattr(self.safeguards, name)
            if new < old if name in HIGHER_IS_SAFER else new > old:
                yield "safeguards", f"{name} was loosened from {old} to {new}"
        for what in self._policies_loosened_since(earlier):
            yield "policy", what
        for hold in earlier.holds - self.holds:
            if not _has_lapsed(hold):
                yield "hold_release", f"hold {hold.pk} ended"
        for export, expires_at in earlier.exports.items():
            due = max(export.written_at + timedelta(days=earlier.safeguards.export_keep_days), expires_at)
            if export not in self.exports and timezone.now() < due:
                yield "export_deletion", f"the export of run {export.run_id} went early"
            if self.exports.get(export, expires_at) < expires_at:
                yield "nothing", f"the export of run {export.run_id} was shortened"
        for name, role in self.powers - earlier.powers:
            yield "access", f"{name} became {role}"

    def _policies_loosened_since(self, earlier):
        old, new = earlier.fates, self.fates
        for kind in KINDS:
            minimum = self.minimum(kind.table)
            if new.keep(kind, minimum) < min(old.keep(kind, minimum), minimum):
                yield f"{kind} went further under the minimum"
            # With no minimum too, since one may hide a shorter keep until it is lowered.
            if kind.table == "dlq" and any(new.keep(kind, m) < old.keep(kind, m) for m in (minimum, NO_TIME)):
                yield f"{kind} is now kept only {new.keep(kind, NO_TIME)}"
            if new.promise(kind) < old.promise(kind):
                yield f"the promised copy of {kind} was shortened"
        for policy in self.policies:
            if policy in new.waived - old.waived:
                yield f"{policy} was given a waiver"
            if policy.table == "dlq" and policy in earlier.stranded - self.stranded:
                yield f"{policy} was renewed"

    def lets_a_policy_delete(self, job):
        minimum = self.minimum(job.kind.table)
        is_authorised = not self.stranded.issuperset(self.fates.deciding(job.kind, minimum))
        return is_authorised and job.age > self.fates.keep(job.kind, minimum)

    def is_held(self, job):
        for hold in self.holds:
            ids = {"ids": list(hold.ids.values_list("key", flat=True))} if hold.id_count else {}
            is_young = not hold.younger_than or job.age < span(hold.younger_than)
            if hold.table == job.kind.table and is_young and job.matches(hold.conditions | ids):
                return True
        return False


@dataclass(frozen=True, eq=False)
class Leave:
    """What second people agreed may happen to one job, under the safeguards of that moment."""

    source: str
    safeguards: Safeguards
    waive_minimum: bool = False
    skip_export: bool = False


class Witness:
    def __init__(self, queue):
        self.queue, self.last = queue, Protections(queue)
        self.seen = Counter()
        self._votes = defaultdict(set)
        self._shown = {}
        self._leaves = defaultdict(list)
        self._unapproved = []
        self._void = set()
        self._lapsed = set()
        self._stood = defaultdict(timedelta)
        self._of_another_store = set()

    def note_purge(self, request, filter):
        """The jobs, at their present versions, that an approver could be shown."""
        self._shown[request.pk] = {
            job for job in jobs_in(self.queue) if job.kind.table == "dlq" and job.matches(filter)
        }

    def note_vote(self, name, request):
        """Call straight after a real second person's approval, and after `look` just before it."""
        rules = self.last.safeguards
        votes = self._votes[request.pk, rules.revision]
        votes.add(name)
        agreed = len(votes) >= rules.approvals_required
        if agreed and request.kind == "purge":
            leave = Leave("purge", rules, request.terms["waive_minimum"], request.terms["skip_export"])
            for job in self._shown[request.pk]:
                self._leaves[job].append(leave)
        if agreed and request.kind == "restore":
            self._of_another_store -= set(_copies(export__run_id=request.terms["run"]))
        self.look(agreed_to=request.kind.removesuffix("_set") if agreed else None)

    def note_queue_activity(self):
        """The queue may do as it likes with its own rows."""
        self.last.jobs = jobs_in(self.queue)

    def note_another_store(self, queue):
        """Nothing that was agreed so far holds for it, and no exported job belongs in it."""
        self.queue = queue
        self._void = set(Request.objects.values_list("pk", flat=True))
        self._shown = {pk: set() for pk in self._shown}
        self._leaves.clear()
        self._of_another_store = set(_copies())

    def look(self, agreed_to=None):
        earlier, self.last = self.last, Protections(self.queue, self._void, self._lapsed)
        self._follow_waivers(earlier)
        self._follow_purges(earlier)
        for kind, what in self.last.weakened_since(earlier):
            if kind != agreed_to:
                raise Breach(f"{what} without a second person")
            self.seen[f"agreed {kind}"] += 1
        if strangers := {job.id for job in self.last.jobs - earlier.jobs} & self._of_another_store:
            raise Breach(f"{min(strangers)} came from another job store without a second person")
        if gone := earlier.jobs - self.last.jobs:
            self._of_another_store -= {job.id for job in gone}
            copies = _copies()
            for job in sorted(gone, key=lambda job: job.id):
                self._account_for(job, copy_until=copies.get(job.id))

    def _follow_waivers(self, earlier):
        raised = [table for table in TABLES if self.last.minimum(table) > earlier.minimum(table)]
        if ended := [policy for policy in self.last.fates.waived if policy.table in raised]:
            self._lapsed.update(map(waiver_of, ended))
            self.last.fates = Fates(self.last.policies, self._lapsed)
            self.seen["lapsed waiver"] += 1
        for policy in self.last.policies:
            if policy.waived_days is not None and policy not in self.last.fates.waived:
                raise Breach(f"the waiver of {policy} outlived a raised minimum")

    def _follow_purges(self, earlier):
        now = self.last
        for pk, run in now.purges.items():
            was, given = earlier.purges.get(pk), run.request.terms.get("not_before")
            start = datetime.fromisoformat(given) if given else run.request.created_at
            if was and was.state == "paused":
                self._stood[pk] += max(now.at - max(earlier.at, start), NO_TIME)
            if run.deleted > (was.deleted if was else 0):
                if now.at < start:
                    raise Breach(f"purge {pk} began before its time")
                if self._stood[pk] > timedelta(hours=now.safeguards.request_expiry_hours) + MOMENT:
                    raise Breach(f"purge {pk} outlived its approval")

    def _account_for(self, job, *, copy_until):
        now = self.last
        if now.is_held(job):
            raise Breach(f"{job.id} went from under a hold")
        objections = {
            leave: self._objection(job, leave, exported=bool(copy_until)) for leave in self._leaves[job]
        }
        if now.lets_a_policy_delete(job):
            objections[Leave("policy", now.safeguards)] = self._objection_to_a_cleanup(job, copy_until)
        may_be_unapproved = job.kind.table == "dlq" and now.safeguards.unapproved_rows_per_day
        if all(objections.values()) and may_be_unapproved:
            leave = self._take_from_allowance(job)
            objections[leave] = self._objection(job, leave, exported=bool(copy_until))
        if all(objections.values()):
            raise Breach(f"{job.id} went {next(iter(objections.values()), 'with no authority')}")
        self.seen[f"gone by {next(leave.source for leave, why in objections.items() if not why)}"] += 1

    def _objection_to_a_cleanup(self, job, copy_until):
        now = self.last
        if job.kind.table == "dlq" and now.safeguards.export_required and not copy_until:
            return "with no export"
        if (promise := now.fates.promise(job.kind)) and (copy_until or now.at) + MOMENT < now.at + promise:
            return "without its promised copy"
        return None

    def _objection(self, job, leave, *, exported):
        rules, then = self.last.safeguards, leave.safeguards
        any_age = leave.waive_minimum and rules.minimum_dlq_days <= then.minimum_dlq_days
        if not any_age and job.age < timedelta(days=rules.minimum_dlq_days):
            return "before the minimum"
        if rules.export_required and not exported and not (leave.skip_export and then.export_required):
            return "with no export"
        return None

    def _take_from_allowance(self, job):
        now, rules = timezone.now(), self.last.safeguards
        self._unapproved = [*(at for at in self._unapproved if now - at < timedelta(hours=24)), now]
        if len(self._unapproved) > rules.unapproved_rows_per_day:
            raise Breach(f"{job.id} went with no authority")
        return Leave("allowance", rules)


def _copies(**which):
    """By job id, until when its longest copy is kept."""
    files = ExportFile.objects.filter(discarded_at=None, export__removed_at=None, **which)
    longest_last = files.select_related("export").order_by("export__expires_at")
    return {row["Id"]: file.export.expires_at for file in longest_last for row in read_file(file)}


def _has_lapsed(hold):
    return hold.lapses_at is not None and hold.lapses_at <= timezone.now()
