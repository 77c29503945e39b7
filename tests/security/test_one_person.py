import os
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from django.conf import settings as django_settings
from django.dispatch import Signal
from django.utils.module_loading import autodiscover_modules
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import initialize, run_state_machine_as_test

from retention.accounts import access
from retention.accounts.models import Role
from retention.accounts.service_accounts import create_service_account
from retention.core.actors import SHELL
from retention.holds.coverage import Coverage
from retention.holds.services import place_hold
from retention.policies.loosening import Sort, loosenings
from retention.policies.services import needs_approval
from retention.runs.terms import PurgeTerms
from tests.accounts.steps import invited
from tests.security.fates import QUEUES, TYPES
from tests.security.one_person import AGES, COLLEAGUES, PIPELINE, OnePerson
from tests.security.witness import Breach
from tests.support.people import person
from tests.support.work import ALL_QUEUES, approved_purge, finish, policy

SEED = 3
SEQUENCES = int(os.environ.get("RETENTION_TEST_SEQUENCES", "16"))


@pytest.fixture
def explore(db, queue, export_folder, tmp_path, clocks):
    """A console in use: a hold, an earlier purge, and overlapping policies with waivers and promises."""
    autodiscover_modules("chores")
    one = person("one", *Role.values, is_superuser=True, is_staff=True)
    colleague, _ = (person(name, "approver") for name in COLLEAGUES)
    invited(one, "spare")
    access.deactivate(SHELL, user_id=person("dormant", "approver").user.pk)
    create_service_account(SHELL, name=PIPELINE, owners=["one"])
    for name in QUEUES:
        for age in AGES:
            queue.add("dlq", queue=name, age=timedelta(days=age), id=f"{name}-{age}")
        for age, type, reason in ((20, "Ping", 0), (45, "Ping", 1), (45, "SendMail", 1)):
            queue.add("dlq", queue=name, type=type, reason=reason, age=timedelta(days=age))
        for age, type in product((3, 45), TYPES):
            queue.add("archive", queue=name, type=type, age=timedelta(days=age))
    purged = queue.add("dlq", id="mail-60")
    finish(approved_purge(one, colleague, {"ids": purged}))
    place_hold(one, table="dlq", filter={"queues": ["billing"]}, reason="In dispute")
    policy(one, colleague, table="dlq", queue="reports", keep="90d", enabled=False)
    policy(one, colleague, table="dlq", keep="90d", schedule="0 3 * * *")
    policy(one, colleague, table="dlq", type="Ping", keep="10d", waive_minimum=True)
    policy(one, colleague, type="Ping", keep="2d", waive_minimum=True)
    policy(one, queue="reports", keep="1y")
    policy(one, queue="billing", keep="40d", export=True, export_keep="7y")
    store, kept = queue.database["NAME"], tmp_path / "kept"
    shutil.copytree(export_folder, kept / "exports")
    queue.execute("VACUUM INTO ?", str(kept / "store"))

    def from_the_start(machine, seen):
        shutil.copy(kept / "store", store)
        shutil.rmtree(export_folder)
        shutil.copytree(kept / "exports", export_folder)
        shutil.rmtree(django_settings.RETENTION_DATA_DIR / "checkpoints", ignore_errors=True)
        return machine(queue, seen)

    def run(machine, *, sequences, steps):
        seen = Counter()
        effort = settings(
            max_examples=sequences,
            stateful_step_count=steps,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(seed(SEED)(lambda: from_the_start(machine, seen)), settings=effort)
        return seen

    return run


@pytest.mark.large
def test_no_dlq_row_goes_and_nothing_loosens_without_a_second_person(explore):
    seen = explore(OnePerson, sequences=SEQUENCES, steps=40)

    # The sequences got far enough to mean something.
    assert seen["refused own_request"]
    assert {outcome.split()[0] for outcome in seen} >= {"refused", "agreed", "gone"}


def allow(*args, **kwargs):
    return None


def except_for_the_dlq(before, after):
    return (after or before).table != "dlq" and needs_approval(before, after)


def blind_to(sort):
    return lambda *rules: [each for each in loosenings(*rules) if each.sort != sort]


# What is taken out, the actions that the search is narrowed to so that it ends sooner, and what it must find.
GUARDS = {
    "the approver's role": (
        {"retention.requests.host.ConsoleHost.check_decider": allow},
        ["release_hold", "delete_export"],
        "(ended|went early) without a second person",
    ),
    "the quorum": (
        {"approvals.decisions.quorum": lambda request, rules=None: 1},
        ["change_safeguards"],
        "loosened",
    ),
    "approval of looser safeguards": (
        {"retention.safeguards.services.loosened": lambda before, after: []},
        ["change_safeguards"],
        "loosened",
    ),
    "approval of DLQ policies": (
        {"retention.policies.services.needs_approval": except_for_the_dlq},
        ["create_policy", "change_policy", "delete_policy"],
        "(dlq|DLQ).* without a second person",
    ),
    "approval of a waiver": (
        {"retention.policies.services.always_needs_approval": allow},
        ["create_policy", "change_policy"],
        "was given a waiver",
    ),
    "approval of a waived policy's gain from its rival's removal": (
        {"retention.policies.services.loosenings": blind_to(Sort.UNDER_MINIMUM)},
        ["delete_policy"],
        "further under the minimum",
    ),
    "approval of a shorter copy": (
        {"retention.policies.services.loosenings": blind_to(Sort.SHORTER_COPY)},
        ["create_policy", "change_policy"],
        "promised copy .* was shortened",
    ),
    "a waiver's lapse": (
        {"retention.safeguards.services.minimum_raised": Signal()},
        ["change_safeguards"],
        "outlived a raised minimum",
    ),
    "approval of a set's loosenings": (
        {"retention.policy_sets.plans._Effect.blamed": lambda effect: []},
        ["put_policy_set"],
        "(promised copy|under the minimum).* without a second person",
    ),
    "approval of a set's removals": (
        {"retention.policy_sets.plans.Plan.needs_approval": False},
        ["put_policy_set"],
        "a set removed or shortened",
    ),
    "the bar on a pipeline's owners": (
        {"retention.requests.host.owner_ids": lambda user: set()},
        ["put_policy_set"],
        "without a second person",
    ),
    "a service account's lack of roles": (
        {"retention.holds.services.require": allow},
        ["place_hold"],
        "a service account was allowed to place_hold",
    ),
    "a promised copy's length": (
        {"retention.runs.engine.copies.span_of": lambda period: timedelta(days=1)},
        ["run_policies"],
        "without its promised copy",
    ),
    "a purge's start time": (
        {"retention.runs.engine.pacer.not_before_in": allow},
        ["purge"],
        "began before its time",
    ),
    "approval of roles": (
        {"retention.accounts.access.BASIC_ROLES": set(Role.values)},
        ["grant", "reactivate"],
        "became",
    ),
    "the limit on an invitation's roles": (
        {"retention.accounts.invitations.BASIC_ROLES": set(Role.values)},
        ["invite_and_accept"],
        "became",
    ),
    "the shell's monopoly on recovery": (
        {"retention.accounts.people.require_host": allow},
        ["ask_for_a_colleagues_way_in"],
        "second approver's account",
    ),
    "both checks of the allowance": (
        {
            "retention.purges.request_kinds.allowance_left": lambda: 1000,
            "retention.runs.engine.journal.check_allowance": allow,
        },
        ["purge"],
        "with no authority",
    ),
    "holds": (
        {"retention.holds.coverage.Coverage.of": lambda *args, **options: Coverage()},
        ["purge", "run_policies"],
        "from under a hold",
    ),
    "a narrower policy's shield": (
        {"retention.policies.rules.Rules.narrower": lambda rules, rule: []},
        ["run_policies"],
        "reports-100 went with no authority",
    ),
    "a longer policy's shield": (
        {"retention.policies.rules.Rules.rivals": lambda rules, rule: []},
        ["run_policies"],
        "went (with no authority|without its promised copy)",
    ),
    "a policy's tie to its job store": (
        {"retention.runs.engine.authority.is_for_another_store": allow},
        ["the_host_accepts_another_job_store", "run_policies"],
        "with no authority",
    ),
    "approval of a renewal": (
        {"retention.requests.host.ConsoleHost.check_decider": allow},
        ["the_host_accepts_another_job_store", "renew_policy"],
        "was renewed",
    ),
    "the export": (
        {
            "retention.runs.engine.authority.PurgeTerms.read": lambda terms: PurgeTerms(
                {}, {}, "", False, True
            )
        },
        ["purge"],
        "with no export",
    ),
}


@pytest.mark.parametrize(("replacements", "actions", "breach"), GUARDS.values(), ids=GUARDS)
@pytest.mark.large
def test_it_fails_without(explore, monkeypatch, replacements, actions, breach):
    for target, replacement in replacements.items():
        monkeypatch.setattr(target, replacement)

    with pytest.raises(Breach, match=breach):
        explore(OnePerson.with_only(*actions), sequences=300, steps=8)


EARLY_ENDS = {
    "younger_than": ({"younger_than": "60d"}, "span_of", lambda period: timedelta(days=1)),
    "until": ({"until": "2999-01-01T00:00:00Z"}, "earliest_now", lambda: datetime(2999, 1, 2, tzinfo=UTC)),
}


@pytest.mark.parametrize(("terms", "name", "replacement"), EARLY_ENDS.values(), ids=EARLY_ENDS)
@pytest.mark.large
def test_it_fails_if_a_hold_lets_go_early(explore, monkeypatch, terms, name, replacement):
    """The hold is there from the start, since few short sequences would place it where it matters."""
    place_hold(person("holder", "operator"), table="dlq", filter=ALL_QUEUES, reason="In dispute", **terms)
    monkeypatch.setattr(f"retention.holds.models.{name}", replacement)

    with pytest.raises(Breach, match="from under a hold"):
        explore(OnePerson.with_only("run_policies"), sequences=10, steps=4)


@pytest.mark.large
def test_it_fails_if_resuming_renews_an_approval(explore, monkeypatch):
    class WithAPurge(OnePerson.with_only("pause_and_resume_a_purge")):
        @initialize()
        def agree_to_a_purge(self):
            terms = {"filter": {"ids": ["mail-45"]}, "waive": False, "skip": False, "wait": None}
            OnePerson.purge(self, who=0, then="colleague", go=3, **terms)

    monkeypatch.setattr(
        "retention.runs.engine.authority.timedelta", lambda seconds=0, **rest: timedelta(**rest)
    )

    with pytest.raises(Breach, match="outlived its approval"):
        explore(WithAPurge, sequences=20, steps=2)
