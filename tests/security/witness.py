"""Watches what protects the DLQ, and objects when any of it weakens without a second person.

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
from retention.safeguards.models import Safeguards

QUEUES = ("mail", "billing", "reports")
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
    queue: str
    failed_at: str
    payload: str

    @property
    def age(self):
        return timezone.now() - datetime.fromisoformat(self.failed_at[:26]).replace(tzinfo=UTC)

    def matches(self, filter):
        queues = [name.lower().rstrip() for name in filter.get("queues", [self.queue])]
        return self.queue in queues and self.id in filter.get("ids", [self.id])


class Protections:
    """As they stand at one moment. The requests in `void` were made for another job store."""

    def __init__(self, queue, void=()):
        columns = '"Id", "Queue", "FailedAtUtc", "Payload"'
        self.jobs = {Job(*row) for row in queue.execute(f"SELECT {columns} FROM {queue.name('dlq')}")}
        self.safeguards = Safeguards.current()
        policies = {policy.queue.lower(): policy for policy in Policy.objects.filter(table="dlq")}
        self.keeps = {name: _keep(policies.get(name) or policies.get(""), void) for name in QUEUES}
        self.holds = {hold for hold in Hold.objects.filter(released_at=None) if not _has_lapsed(hold)}
        self.exports = set(Export.objects.filter(removed_at=None))
        grants = RoleGrant.objects.filter(role__in=POWERFUL, user__is_active=True)
        self.powers = set(grants.values_list("user__username", "role"))

    def weakened_since(self, earlier):
        """Each as the kind of request that could have allowed it, and a description."""
        for name in (*HIGHER_IS_SAFER, *LOWER_IS_SAFER):
            old, new = getattr(earlier.safeguards, name), getattr(self.safeguards, name)
            if new < old if name in HIGHER_IS_SAFER else new > old:
                yield "safeguards", f"{name} was loosened from {old} to {new}"
        for name in QUEUES:
            if self.keeps[name] < earlier.keeps[name]:
                yield "policy", f"the DLQ's {name} jobs are now kept only {self.keeps[name]}"
        for hold in earlier.holds - self.holds:
            if not _has_lapsed(hold):
                yield "hold_release", f"hold {hold.pk} ended"
        for export in earlier.exports - self.exports:
            due = export.written_at + timedelta(days=earlier.safeguards.export_keep_days)
            if timezone.now() < max(due, export.expires_at):
                yield "export_deletion", f"the export of run {export.run_id} went early"
        for name, role in self.powers - earlier.powers:
            yield "access", f"{name} became {role}"

    def is_held(self, job):
        for hold in self.holds:
            ids = {"ids": list(hold.ids.values_list("key", flat=True))} if hold.id_count else {}
            if hold.table == "dlq" and job.matches(hold.conditions | ids):
                return True
        return False


@dataclass(frozen=True)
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
        self._of_another_store = set()

    def note_purge(self, request, filter):
        """The jobs, at their present versions, that an approver could be shown."""
        self._shown[request.pk] = {job for job in Protections(self.queue).jobs if job.matches(filter)}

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
            self._of_another_store -= _exported_ids(export__run_id=request.terms["run"])
        self.look(agreed_to=request.kind if agreed else None)

    def note_queue_activity(self):
        """The queue may do as it likes with its own rows."""
        self.last.jobs = Protections(self.queue).jobs

    def note_another_store(self, queue):
        """Nothing that was agreed so far holds for it, and no exported job belongs in it."""
        self.queue = queue
        self._void = set(Request.objects.values_list("pk", flat=True))
        self._shown = {pk: set() for pk in self._shown}
        self._leaves.clear()
        self._of_another_store = _exported_ids()

    def look(self, agreed_to=None):
        earlier, self.last = self.last, Protections(self.queue, self._void)
        for kind, what in self.last.weakened_since(earlier):
            if kind != agreed_to:
                raise Breach(f"{what} without a second person")
            self.seen[f"agreed {kind}"] += 1
        if strangers := {job.id for job in self.last.jobs - earlier.jobs} & self._of_another_store:
            raise Breach(f"{min(strangers)} came from another job store without a second person")
        if gone := earlier.jobs - self.last.jobs:
            self._of_another_store -= {job.id for job in gone}
            exported = _exported_ids()
            for job in sorted(gone, key=lambda job: job.id):
                self._account_for(job, exported=job.id in exported)

    def _account_for(self, job, *, exported):
        now = self.last
        if now.is_held(job):
            raise Breach(f"{job.id} went from under a hold")
        leaves = list(self._leaves[job])
        if job.age > now.keeps[job.queue]:
            leaves.append(Leave("policy", now.safeguards))
        if not leaves:
            leaves.append(self._take_from_allowance(job))
        objections = [self._objection(job, leave, exported=exported) for leave in leaves]
        if all(objections):
            raise Breach(f"{job.id} went {objections[0]}")
        self.seen[f"gone by {leaves[objections.index(None)].source}"] += 1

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


def _exported_ids(**which):
    files = ExportFile.objects.filter(discarded_at=None, export__removed_at=None, **which)
    return {row["Id"] for file in files for row in read_file(file)}


def _keep(policy, void):
    if policy is None or not policy.enabled or policy.keep == "forever" or policy.approval_id in void:
        return timedelta.max
    return timedelta(hours=int(policy.keep[:-1]) * (24 if policy.keep.endswith("d") else 1))


def _has_lapsed(hold):
    return hold.lapses_at is not None and hold.lapses_at <= timezone.now()
