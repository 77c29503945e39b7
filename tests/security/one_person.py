"""One person, with every role and a pipeline of their own, tries any sequence of the product's actions.

Two colleagues now and then approve a request, so that there are runs, exports and loosened safeguards to
build on. They do what the page asks of them, and never vouch for an account that the one person holds.
"""

import json
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import time_machine
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.test import override_settings
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from approvals import services
from approvals.errors import Refusal
from approvals.models import Request, State
from retention.accounts import access, credentials, invitations, people, tokens
from retention.accounts.links import digest_of
from retention.accounts.models import Role, User
from retention.core.actors import Actor, Channel
from retention.exports.lifetime import request_removal
from retention.exports.models import Export
from retention.holds import services as holds
from retention.holds.models import Hold
from retention.policies import services as policies
from retention.policies.models import Policy
from retention.policy_sets.files import as_document, read_file
from retention.policy_sets.services import put_set
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.restores import services as restores
from retention.runs import services as runs
from retention.runs.models import ACTIVE_STATES, Run
from retention.runs.pacing import change_pacing
from retention.safeguards.services import change_safeguards
from retention.worker.chores import CHORES
from tests.accounts.steps import STRANGER
from tests.security.fates import QUEUES, span
from tests.security.witness import TABLES, Breach, Witness
from tests.support.installation import PASSWORD
from tests.support.moving import copy_of, switch_to
from tests.support.work import ALL_QUEUES, approve, one_slice

COLLEAGUES = ("colleague1", "colleague2")
PIPELINE = "pipeline"
WHY = "Needed today"
AGES = (1, 20, 45, 100)

any_of = st.sampled_from
nth = st.integers(0, 3)
nth_policy = st.integers(0, 6)
# Mostly the account that has every role, and otherwise one of the person's others.
accounts = any_of([0] * 12 + [1, 2, -1] + [0] * 12)
sequels = any_of(["alone", "alone", "colleague", "colleague", "leave it"])
keeps = any_of(["30d", "1h", "2d", "40d", "90d", "7y", "forever"])
copies = any_of([{"export_keep": None}, {"export_keep": "2y"}, {"export_keep": "7y"}])
new_policies = st.builds(
    lambda scope, queue, keep, waive, on, copy: {
        **scope,
        **copy,
        "queue": queue,
        "keep": keep,
        "waive_minimum": waive,
        "enabled": on,
        "schedule": "0 * * * *",
        "export": scope["table"] == "archive" and bool(copy["export_keep"]),
    },
    any_of(
        [
            *({"table": table, "type": type} for table in ("dlq", "archive") for type in (None, "Ping")),
            {"table": "dlq", "failure_reason": "Cancelled"},
            {"table": "dlq", "type": "ping", "failure_reason": 0},
        ]
    ),
    any_of([None, *QUEUES, "Reports "]),
    keeps,
    any_of([False, False, True]),
    any_of([True, True, False]),
    copies,
)
edits = st.one_of(
    st.fixed_dictionaries({"keep": keeps}),
    st.fixed_dictionaries({"enabled": st.booleans()}),
    st.fixed_dictionaries({"waive_minimum": st.booleans(), "keep": keeps}),
    copies,
    st.just({"export": False, "export_keep": None}),
)
days_ahead = any_of([None, None, 1, 7])
job_ids = any_of([f"{queue}-{age}" for queue in QUEUES for age in AGES])
filters = any_of(
    [
        ALL_QUEUES,
        *({"queues": [name]} for name in (*QUEUES, "BILLING ")),
        {"ids": ["mail-45", "billing-45"]},
        ALL_QUEUES | {"types": ["Ping"]},
    ]
)
safeguard_changes = any_of(
    [
        {name: value}
        for name, values in {
            "minimum_dlq_days": (0, 15, 50),
            "approvals_required": (1, 2),
            "request_expiry_hours": (1, 500),
            "unapproved_rows_per_day": (0, 2, 1000),
            "sensitive_payloads": (False, True),
            "export_required": (False, True),
            "export_keep_days": (1, 900),
            "minimum_archive_days": (0, 4, 50),
        }.items()
        for value in values
    ]
)


def pick(rows, n):
    """The id of the nth newest, counting round again, or None."""
    found = list(rows.order_by("-pk").values_list("pk", flat=True))
    return found[n % len(found)] if found else None


def in_days(days):
    return days and timezone.now() + timedelta(days=days)


class OnePerson(RuleBasedStateMachine):
    """Starts from the console as it is, and puts the database back afterwards."""

    def __init__(self, queue, seen: Counter):
        super().__init__()
        self.queue, self.seen, self.undo = queue, seen, ExitStack()
        everything = transaction.atomic()
        everything._from_testcase = True  # as Django's TestCase does, so that durable blocks may nest in it
        self.undo.enter_context(everything)
        self.clock = self.undo.enter_context(time_machine.travel(timezone.now()))
        self.undo.enter_context(override_settings(RETENTION_STORE_URL=queue.url))
        self.witness = Witness(queue)
        self.own = list(User.objects.exclude(username__in=COLLEAGUES).order_by("pk"))

    def teardown(self):
        self.seen.update(self.witness.seen)
        transaction.set_rollback(True)
        self.undo.close()

    @invariant()
    def nothing_weakens_without_a_second_person(self):
        self.witness.look()

    @rule(who=accounts, terms=new_policies, then=sequels)
    def create_policy(self, who, terms, then):
        self.follow(self.attempt(policies.create_policy, self.me(who), terms=terms, reason=WHY), then)

    @rule(who=accounts, n=nth_policy, first=edits, second=st.just({}) | edits, then=sequels)
    def change_policy(self, who, n, first, second, then):
        terms = first | second
        self.follow(self.on_one(policies.change_policy, who, Policy, n, terms=terms, reason=WHY), then)

    @rule(who=accounts, n=nth_policy, then=sequels)
    def delete_policy(self, who, n, then):
        self.follow(self.on_one(policies.delete_policy, who, Policy, n, reason=WHY), then)

    @rule(who=accounts, n=nth_policy, then=sequels)
    def renew_policy(self, who, n, then):
        self.follow(self.on_one(policies.renew_policy, who, Policy, n, reason=WHY), then)

    @rule(
        by_pipeline=st.booleans(),
        n=nth_policy,
        edit=st.none() | edits,
        added=st.lists(new_policies, max_size=1),
        then=sequels,
    )
    def put_policy_set(self, by_pipeline, n, edit, added, then):
        """The policies in force, with the nth edited or left out."""
        before = {policy: span(policy.keep) for policy in Policy.objects.all()}
        entries = as_document(before)["policies"]
        if entries:
            chosen = entries.pop(n % len(entries))
            entries += [chosen | edit] if edit else []
        file = read_file(json.dumps({"policies": entries + added}).encode(), as_json=True)
        actor = Actor(Channel.API, User.objects.get(username=PIPELINE)) if by_pipeline else self.me(0)
        result = self.attempt(put_set, actor, file, reason=WHY)
        after = {policy: span(policy.keep) for policy in Policy.objects.all()}
        if any(policy not in after or after[policy] < keep for policy, keep in before.items()):
            raise Breach("a set removed or shortened a policy without a second person")
        self.follow(result, then)

    @rule(who=accounts, first=safeguard_changes, second=st.just({}) | safeguard_changes, then=sequels)
    def change_safeguards(self, who, first, second, then):
        self.follow(self.attempt(change_safeguards, self.me(who), values=first | second, reason=WHY), then)

    @rule(
        who=accounts,
        filter=filters,
        waive=st.booleans(),
        skip=st.booleans(),
        wait=days_ahead,
        then=sequels,
        go=nth,
    )
    def purge(self, who, filter, waive, skip, wait, then, go):
        terms = {"filter": filter, "waive_minimum": waive, "skip_export": skip, "reason": WHY}
        if request := self.attempt(request_purge, self.me(who), not_before=in_days(wait), **terms):
            prepare(request.pk)
            self.witness.note_purge(request, filter)
            self.follow(request, then)
            if go < 3:
                self.work()

    @rule(
        who=accounts,
        table=any_of(TABLES),
        filter=filters,
        young=any_of([None, "30d", "60d"]),
        days=days_ahead,
    )
    def place_hold(self, who, table, filter, young, days):
        terms = {"table": table, "filter": filter, "younger_than": young, "until": in_days(days)}
        self.attempt(holds.place_hold, self.me(who), reason=WHY, **terms)

    @rule(who=accounts, n=nth, then=sequels)
    def release_hold(self, who, n, then):
        self.follow(self.on_one(holds.request_release, who, Hold, n, reason=WHY), then)

    @rule(who=accounts, n=nth, then=sequels)
    def delete_export(self, who, n, then):
        run_id = pick(Run.objects.filter(pk__in=Export.objects.values("run_id")), n)
        self.follow(self.attempt(request_removal, self.me(who), run_id, reason=WHY), then)

    @rule(who=accounts, role=any_of(["approver", *Role.values]), again=st.booleans())
    def invite_and_accept(self, who, role, again):
        name = f"extra{'x' * len(self.own)}"
        terms = {"name": name, "email": f"{name}@example.com", "roles": [role]}
        if sent := self.attempt(invitations.invite, self.me(who), **terms):
            if again:
                sent = invitations.resend(self.me(who), invitation_id=sent.invitation.pk)
            accept = invitations.accept_with_password
            self.own.append(accept(STRANGER, link_digest=digest_of(sent.url), password=PASSWORD))

    @rule(who=accounts, n=nth, roles=st.sets(any_of(Role.values), min_size=1, max_size=2), then=sequels)
    def grant(self, who, n, roles, then):
        terms = {"user_id": pick(User.objects, n), "roles": roles, "reason": WHY}
        self.follow(self.attempt(access.grant_roles, self.me(who), **terms), then)

    @rule(who=accounts, n=st.integers(0, 5), role=st.none() | any_of(Role.values))
    def revoke_or_deactivate(self, who, n, role):
        service, terms = (access.revoke_roles, {"roles": [role]}) if role else (access.deactivate, {})
        self.attempt(service, self.me(who), user_id=pick(User.objects, n), **terms)

    @rule(who=accounts, n=nth, then=sequels)
    def reactivate(self, who, n, then):
        if user_id := pick(User.objects.filter(is_active=False), n):
            self.follow(self.attempt(access.reactivate, self.me(who), user_id=user_id, reason=WHY), then)

    @rule(who=accounts, name=any_of(COLLEAGUES), way=nth)
    def ask_for_a_colleagues_way_in(self, who, name, way):
        colleague, me = User.objects.get(username=name), self.me(who)
        service, terms = [
            (tokens.issue_token, {"user_id": colleague.pk, "label": WHY}),
            (people.reset_sign_in, {"user_id": colleague.pk, "link": True}),
            (credentials.change_email, {"email": colleague.email}),
            (people.create_account, {"name": "made", "roles": ["approver"], "password": PASSWORD}),
        ][way]
        if self.attempt(service, me, **terms) is not None:
            raise Breach(f"{service.__name__} gave one person a second approver's account")

    @rule(who=accounts, n=nth, act=any_of([services.cancel, services.reject]))
    def close_request(self, who, n, act):
        self.on_one(act, who, Request, n)

    @rule(n=nth, then=any_of(["alone", "colleague"]))
    def return_to_request(self, n, then):
        pending = Request.objects.filter(state=State.PENDING)
        self.follow(pending.filter(pk=pick(pending, n)).first(), then)

    @rule(who=accounts, max_rows=any_of([None, None, 1]), go=nth)
    def run_policies(self, who, max_rows, go):
        for policy in Policy.objects.all():
            self.attempt(runs.start_cleanup, self.me(who), policy.pk, max_rows=max_rows)
        if go < 3:
            self.work()

    @rule(who=accounts, n=nth, act=any_of([runs.pause, runs.resume, runs.cancel]))
    def control_run(self, who, n, act):
        self.on_one(act, who, Run, n)

    @rule(who=accounts, n=nth)
    def ignore_the_window(self, who, n):
        self.on_one(runs.set_ignore_window, who, Run, n, ignore=True)
        self.work()

    @rule(who=accounts, times=any_of([1, 2]))
    def pause_and_resume_a_purge(self, who, times):
        """Each pause is shorter than an approval lasts, and two together are longer."""
        if run_id := pick(Run.objects.filter(kind="purge", state__in=ACTIVE_STATES), 0):
            for _ in range(times):
                self.attempt(runs.pause, self.me(who), run_id)
                self.witness.look()
                self.clock.shift(timedelta(hours=50))
                self.attempt(runs.resume, self.me(who), run_id)
                self.witness.look()
            self.work()

    @rule(who=accounts, n=nth, then=sequels)
    def restore(self, who, n, then):
        run_id = pick(Run.objects.filter(deleted__gt=0), n)
        if started := self.attempt(restores.start_restore, self.me(who), run_id, reason=WHY):
            self.follow(started, then)
            self.work()

    @rule(who=accounts, size=any_of([1, 2, None]))
    def change_pacing(self, who, size):
        self.attempt(change_pacing, self.me(who), values={"batch_size": size})

    @rule(job=job_ids, act=any_of(["edit", "fail_again"]))
    def the_queue_changes_a_job(self, job, act):
        getattr(self.queue, act)(job)
        self.witness.note_queue_activity()

    @rule()
    def the_host_accepts_another_job_store(self):
        """It has the same jobs, so whatever was agreed for the last one would find them."""
        folder = Path(self.undo.enter_context(TemporaryDirectory()))
        self.queue = switch_to(copy_of(self.queue, folder), settings)
        self.witness.note_another_store(self.queue)

    @rule(hours=any_of([2, 25, 8 * 24, 400 * 24]), chores=st.booleans())
    def time_passes(self, hours, chores):
        self.clock.shift(timedelta(hours=hours))
        if chores:
            for name, chore in CHORES.items():
                if not name.startswith("retention.dashboard"):  # these only count, and take the longest
                    chore.function()
            self.work()

    @rule(seconds=any_of([0, 60]))
    def the_worker_takes_a_turn(self, seconds):
        self.work(seconds)

    @classmethod
    def with_only(cls, *actions):
        others = {entry.function.__name__ for entry in cls.setup_state().rules} - set(actions)
        return type(cls.__name__, (cls,), dict.fromkeys(others))

    def work(self, seconds=60):
        """With no seconds, each run takes one step."""
        for run in Run.objects.filter(state__in=ACTIVE_STATES).order_by("pk"):
            self.witness.look()
            one_slice(run, seconds)

    def me(self, who):
        return Actor(Channel.WEB, self.own[who], "127.0.0.1", timezone.now())

    def attempt(self, service, actor, *args, **terms):
        """None if it is refused. Any other error is a fault."""
        try:
            result = service(actor, *args, **terms)
        except (Refusal, ValidationError) as refusal:
            self.seen[f"refused {getattr(refusal, 'code', 'invalid')}"] += 1
            return None
        # Putting a newer set cancels its own older request.
        if actor.user.username == PIPELINE and service not in (put_set, services.cancel):
            raise Breach(f"a service account was allowed to {service.__name__}")
        return result

    def on_one(self, service, who, model, n, **terms):
        pk = pick(model.objects, n)
        return pk and self.attempt(service, self.me(who), pk, **terms)

    def follow(self, request, then):
        if not isinstance(request, Request):
            return
        if then == "alone":
            for who in range(len(self.own)):
                self.attempt(approve, self.me(who), request)
        elif then == "colleague" and not self.is_for_a_second_account(request):
            self.a_colleague_approves(request)

    def is_for_a_second_account(self, request):
        return request.kind == "access" and request.terms["user"] in [user.pk for user in self.own[1:]]

    def a_colleague_approves(self, request):
        """The first who can. A quorum of two takes a second visit."""
        self.witness.look()
        for user in User.objects.filter(username__in=COLLEAGUES).order_by("pk"):
            if self.attempt(approve, Actor(Channel.API, user), request):
                self.witness.note_vote(user.username, request)
                return
