"""For random policies, holds and rows, the product does what a few lines of plain code say."""

import random
from datetime import datetime, timedelta
from itertools import product

import pytest
from django.utils import timezone

from retention.dashboard.census import take_census
from retention.exports.models import Export
from retention.exports.reading import read_file
from retention.exports.removal import kept_until
from retention.holds.services import place_hold
from retention.policies.previews import due_rows, preview
from retention.policies.rules import Rules
from retention.policies.terms import Terms, as_if_approved
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store
from retention.store.tables import Table
from tests.support import reference
from tests.support.people import api_of
from tests.support.work import clean, policy, set_safeguards

pytestmark = pytest.mark.large

MINIMUM, USUAL = timedelta(days=30), timedelta(days=365)
OLDEST, STEP = timedelta(days=102), timedelta(days=25)
QUEUES, TYPES = ["billing", "MAIL", "other"], ["Ping", "charge", "other"]


def add_rows(queue, table, now):
    rows = {}
    for name, kind, reason in product(QUEUES, TYPES, [0, 1, 7] if table == "dlq" else [None]):
        ids = queue.add(table, 5, queue=name, type=kind, reason=reason or 0, at=now - OLDEST, step=STEP)
        for number, id in enumerate(ids):
            age = OLDEST - STEP * number
            rows[id] = {"id": id, "queue": name, "type": kind, "failure_reason": reason, "age": age}
    return rows


def random_policies(chance, table):
    reasons = [None, 0, 1] if table == "dlq" else [None]
    possible = list(product([None, "Billing", "mail"], [None, "ping", "Charge"], reasons))
    # Those with one condition overlap the most, so they come up more often.
    possible.sort(key=lambda conditions: chance.random() * (1 if conditions.count(None) == 2 else 4))
    for conditions in possible[: chance.randint(4, 8)]:
        waived = conditions != (None, None, None) and chance.random() < 0.3
        export = table == "archive" and chance.random() < 0.5
        copies = ["400d", "7y"] if table == "dlq" else ["10d", "7y"] if export else []
        yield dict(zip(reference.CONDITIONS, conditions, strict=True)) | {
            "keep": chance.choice(["1d", "7d"] if waived else ["30d", "60d", "60d", "90d", "90d", "forever"]),
            "waive_minimum": waived,
            "enabled": chance.random() > 0.1,
            "export": export,
            "export_keep": chance.choice([None, *copies]),
        }


def random_holds(chance, table, rows):
    holds = [
        {"queues": [chance.choice(QUEUES).title()], "types": [chance.choice(TYPES).upper()]},
        {"queues": [chance.choice(QUEUES)], "younger_than": chance.choice(["40d", "80d"])},
        {"all_queues": True, "younger_than": "10d"},
        {"ids": chance.sample(list(rows), 8)},
        *([{"all_queues": True, "failure_reasons": [1], "younger_than": "60d"}] if table == "dlq" else []),
    ]
    return chance.sample(holds, chance.randint(0, 3))


def check_the_jobs_page(api, table, row, deciding, age, now):
    shown = api.get(f"/api/v1/jobs/{table}/", {"id": row["id"]}).json()["retention"]
    assert shown["policies"] == sorted(each["id"] for each in deciding), row
    goes_at = shown["goes_at"] and datetime.fromisoformat(shown["goes_at"])
    assert goes_at == (age and now - row["age"] + age), row


def check_the_export(run, spans):
    export = Export.objects.filter(run_id=run.pk).first()
    files = export.kept_files() if export else []
    assert sorted(row["Id"] for file in files for row in read_file(file)) == sorted(spans)
    if export:
        assert abs(kept_until(export) - export.written_at - max(spans.values())) < timedelta(minutes=10)


@pytest.mark.parametrize(("table", "seed"), [*product(["archive"], range(4)), *product(["dlq"], range(4, 7))])
def test_the_preview_the_run_and_the_jobs_page_agree(any_queue, operator, approver, table, seed):
    chance, now = random.Random(seed), timezone.now().replace(microsecond=0)
    set_safeguards(operator, minimum_archive_days=MINIMUM.days)
    rows, policies, made = add_rows(any_queue, table, now), list(random_policies(chance, table)), {}
    for terms in policies:
        saved = policy(operator, approver, table=table, **terms)
        terms["id"], made[saved.pk] = saved.pk, saved
    holds = random_holds(chance, table, rows)
    for hold in holds:
        chosen = {part: value for part, value in hold.items() if part != "younger_than"}
        place_hold(operator, table=table, filter=chosen, younger_than=hold.get("younger_than"), reason="Kept")
    fates = {id: reference.deciding(policies, row, MINIMUM) for id, row in rows.items()}
    old = {id for id, (_, age) in fates.items() if age and rows[id]["age"] > age}
    due = {id for id in old if not reference.is_held(holds, rows[id])}
    assert due and len(due) < len(rows)

    api = api_of(operator)
    for id in list(rows)[seed % 5 :: 5]:
        check_the_jobs_page(api, table, rows[id], *fates[id], now)
    with open_store() as store:
        census = take_census(store, Table(table), since=None)
        assert due_rows(store, Rules.of(table), held_too=True) == len(old)
    assert sum(census.expired) == sum(expired for expired, _ in census.behind.values()) == len(due)

    left = set(rows)
    for terms in [each for each in policies if each["enabled"] and each["keep"] != "forever"]:
        going = {id for id in due & left if terms in fates[id][0]}
        with open_store() as store:
            assert preview(store, made[terms["id"]]).row_count == len(going), terms
        run = clean(operator, made[terms["id"]])
        left -= going
        assert (run.state, run.deleted, any_queue.ids(table)) == ("succeeded", len(going), left), terms
        spans = {id: reference.copy_span(policies, rows[id], table, USUAL) for id in going}
        check_the_export(run, {id: span for id, span in spans.items() if span})


def test_many_policies_merged_into_a_few_conditions_select_the_same_rows(any_queue):
    chance = random.Random(1)
    queues, types, reasons = [f"Queue{n}" for n in range(45)], [f"Type{n}" for n in range(12)], range(6)
    chosen = {(name, None, None) for name in queues[:40]} | {(None, name, None) for name in types[:9]}
    chosen |= {(None, None, None), (None, None, 0), (None, None, 1)}
    while len(chosen) < 250:
        chosen.add(tuple(chance.choice([None, chance.choice(each)]) for each in (queues, types, reasons)))
    policies = [
        dict(zip(reference.CONDITIONS, each, strict=True)) | {"keep": chance.choice(["40d", "60d", "90d"])}
        for each in sorted(chosen, key=str)
    ]
    rules = Rules(
        "dlq", [as_if_approved(Terms(table="dlq", **each), Safeguards()) for each in policies], Safeguards()
    )
    deciding = {}
    for conditions in chance.sample(sorted(chosen, key=str), 150):
        pairs = zip(conditions, (queues, types, reasons), strict=True)
        name, kind, reason = (chance.choice(each) if given is None else given for given, each in pairs)
        [id] = any_queue.add("dlq", queue=name.upper(), type=kind.lower(), reason=reason)
        row = {"queue": name, "type": kind, "failure_reason": reason}
        deciding[id] = reference.deciding(policies, row, MINIMUM)[0]

    with open_store() as store:
        for terms, rule in zip(policies, rules, strict=True):
            if rule.conditions.queue is None:  # the others overlap too few to be merged
                found = {row.key for row in store.scan(rules.reach(rule), limit=1000)}
                assert found == {id for id, theirs in deciding.items() if terms in theirs}, terms
