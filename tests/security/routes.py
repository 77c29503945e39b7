"""Every route in the URL configuration, and a console in which each of them has something to show."""

from dataclasses import dataclass
from datetime import timedelta

from django.urls import URLResolver, get_resolver, reverse

from approvals import decisions
from retention.accounts import invitations
from retention.accounts.models import Token
from retention.audit.checkpoints import write_checkpoint
from retention.causes.models import RootCause
from retention.causes.services import add_note
from retention.core.actors import SHELL
from retention.exports.lifetime import request_removal
from retention.holds.services import place_hold, request_release
from retention.policies.services import create_policy
from retention.policy_sets.files import read_file
from retention.policy_sets.services import put_set
from retention.runs.services import start_cleanup
from retention.safeguards.services import change_safeguards
from tests.support.causes import index
from tests.support.erasures import erase, payload, pending_erasure
from tests.support.people import person
from tests.support.searches import searched
from tests.support.work import approved_purge, finish, pending_purge, policy

WHY = "Agreed with the team"


@dataclass(frozen=True)
class Route:
    name: str
    pattern: str
    parameters: tuple[str, ...]
    view: object

    @property
    def is_api(self):
        return self.pattern.startswith("api/")


def all_routes(patterns=None, prefix="", namespace="", parameters=()):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        pattern, found = prefix + str(entry.pattern), (*parameters, *entry.pattern.regex.groupindex)
        if isinstance(entry, URLResolver):
            inner = f"{namespace}{entry.namespace}:" if entry.namespace else namespace
            yield from all_routes(entry.url_patterns, pattern, inner, found)
        else:
            yield Route(f"{namespace}{entry.name}", pattern, found, entry.callback)


class ConsoleInUse:
    """`columns` go into every job. The operator made every request but the erasures."""

    def __init__(self, queue, operator, approver, admin, **columns):
        for name in ("purged", "pending", "held"):
            queue.add("dlq", 2, queue=name, **columns)
        queue.add("dlq", id="job-1", **{"tags": "findable", **columns})
        queue.add("archive", id="job-2", **{k: v for k, v in columns.items() if k != "error_details"})
        queue.add("dlq", queue="purged", id="job-3", **columns)
        queue.add("dlq", queue="purged", id="job-4", age=timedelta(days=70), **columns)
        run = approved_purge(operator, approver, {"queues": ["purged"]})
        queue.edit("job-4", tags=f"edited {columns.get('tags', '')}")
        self.run = finish(run)
        queue.add("dlq", queue="erased", payload=payload())
        eraser = person("privacy", "operator", "payload_reader")
        self.certified = erase(eraser, approver)
        self.policy = policy(operator)
        self.queued_run = start_cleanup(operator, self.policy.pk)
        self.hold = place_hold(operator, table="dlq", filter={"ids": ["job-1"]}, reason=WHY)
        self.purge = pending_purge(operator, {"queues": ["pending"]})
        self.requests = [
            self.purge,
            create_policy(operator, terms={"table": "dlq", "keep": "40d"}, reason=WHY),
            change_safeguards(operator, values={"minimum_dlq_days": 10}, reason=WHY),
            request_release(operator, self.hold.pk, reason=WHY),
            request_removal(operator, self.run.pk, reason=WHY),
        ]
        self.policy_set = put_set(operator, read_file(b"policies: []", as_json=False), reason=WHY)
        self.account = person("colleague", "viewer").user
        self.invitation = invitations.invite(admin, name="newcomer", email="newcomer@example.com").invitation
        index()
        self.cause = RootCause.objects.earliest("pk")
        self.note = add_note(operator, self.cause.pk, text=WHY)
        self.search = searched(SHELL, columns.get("tags", "findable"))
        self.erasure = pending_erasure(eraser, columns.get("tags", "findable"))
        self.checkpoint = write_checkpoint()

    def address(self, route, user=None):
        """A route whose parameters are not known here fails, and so cannot go untested."""
        values = {name: self.parameter(route.pattern, name, user) for name in route.parameters}
        return reverse(route.name, kwargs=values)

    def parameter(self, pattern, name, user):
        if name == "table":
            return "dlq"
        noun = pattern.partition(f"{name}>")[0].rpartition("/")[0].rpartition("/")[2]
        if pattern.endswith("/policy-set/"):
            return self.policy_set.pk
        if noun == "tokens":
            return Token.objects.filter(user=user).values_list("pk", flat=True).first() or 0
        return {
            "requests": self.requests[1 if "exposure" in pattern else 0].pk,
            "runs": self.run.pk,
            "exports": self.run.pk,
            "restore": self.run.pk,
            "receipt": 1,
            "skipped": "changed",
            "policies": self.policy.pk,
            "causes": self.cause.pk,
            "notes": self.note.pk,
            "holds": self.hold.pk,
            "searches": self.search.pk,
            "erasures": (self.certified if "certificate" in pattern else self.erasure).pk,
            "certificate": 1,
            "people": self.account.pk,
            "invitations": self.invitation.pk,
            "audit": 1,
            "checkpoints": self.checkpoint.name,
        }[noun]

    def input_for(self, route):
        """What a route needs in order to get as far as asking who calls."""
        action = route.name.replace("request_", "").partition(":")[2]
        if action == "approve":
            return {"digest": decisions.digest(self.purge)}
        return {
            "comment": {"comment": WHY},
            "comments": {"comment": WHY},
            "mark": {"causes": self.cause.pk},
            "job": {"id": "job-1"},
            "job_reveal": {"id": "job-1"},
            "trace": {"job_id": "job-3"},
            "thread": {"subject": f"request:{self.run.request_id}"},
        }.get(action, {})
