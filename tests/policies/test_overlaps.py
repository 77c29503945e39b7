"""How overlapping policies are resolved, without a job store."""

import random
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from retention.core.periods import span_of
from retention.policies.conditions import Conditions
from retention.policies.rules import NEVER, Rules, kinds_told_apart
from retention.policies.terms import Terms, as_if_approved
from retention.safeguards.models import Safeguards
from retention.store.rows import Row
from tests.support import reference

NOW = datetime(2030, 1, 1, tzinfo=UTC)
KINDS = list(product(["billing", "MAIL", "other"], ["Ping", "charge", "other"], [0, 1, 7]))


def rules_of(*policies):
    safeguards = Safeguards()
    return Rules(
        "dlq", [as_if_approved(Terms(table="dlq", **each), safeguards) for each in policies], safeguards
    )


def random_policies(seed):
    chance = random.Random(seed)
    possible = list(product([None, "Billing", "mail"], [None, "ping", "Charge"], [None, 0, 1]))
    return [
        dict(zip(reference.CONDITIONS, conditions, strict=True))
        | {
            "keep": chance.choice(["1d", "7d", "30d", "90d", "90d", "7y", "forever"]),
            "enabled": chance.random() > 0.15,
            "waive_minimum": chance.random() > 0.7,
        }
        for conditions in chance.sample(possible, chance.randint(1, 12))
    ]


@pytest.mark.parametrize(("keep", "days"), [("1y", 366), ("4y", 1461), ("7y", 2557), ("100y", 36525)])
def test_years_are_rounded_up_to_a_whole_day(keep, days):
    assert span_of(keep) == timedelta(days=days)


def test_a_cancelled_billing_job_stays_seven_years_until_a_policy_names_both():
    policies = [
        {"queue": "billing", "keep": "7y"},
        {"failure_reason": 1, "keep": "7d", "waive_minimum": True},
    ]
    job = Conditions("Billing", "Charge", 1)
    assert rules_of(*policies).fate(job).span.days == 2557
    assert rules_of(*policies).fate(job._replace(queue="mail")).span.days == 7
    assert (
        rules_of(*policies, {"queue": "billing", "failure_reason": 1, "keep": "60d"}).fate(job).span.days
        == 60
    )


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_each_policy_reaches_the_rows_that_the_reference_gives_it(first_seed):
    for seed in range(first_seed, first_seed + 50):
        policies = random_policies(seed)
        rules = rules_of(*policies)
        shared = [rules.due(rule, NOW) for rule in rules]
        for kind in KINDS:
            row = Row("id", "1900", *kind)
            job = dict(zip(reference.CONDITIONS, kind, strict=True))
            expected, age = reference.deciding(policies, job, timedelta(days=30))
            found = [each for each, due in zip(policies, shared, strict=True) if due and due.matches(row)]
            assert (found, rules.fate(Conditions(*kind)).span) == (expected, age or NEVER), (seed, kind)


def test_the_kinds_told_apart_meet_every_fate_there_is():
    for seed in range(50):
        rules = rules_of(*random_policies(seed))
        fates = {frozenset(rules.fate(kind).rules) for kind in kinds_told_apart(rules)}
        assert {frozenset(rules.fate(Conditions(*kind)).rules) for kind in KINDS} == fates, seed
