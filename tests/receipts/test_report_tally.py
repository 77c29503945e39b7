"""A seeded random history, made through the real services. The tally is kept from the job store's counts."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations, cycle

import pytest
from django.utils import timezone

from approvals.errors import Forbidden
from approvals.models import Request
from retention.holds.services import place_hold
from retention.policies.services import change_policy
from retention.restores.services import start_restore
from retention.runs import services as runs
from tests.receipts.periods import report_of
from tests.support.people import person
from tests.support.work import approved_purge, clean, finish, one_slice, policy, set_safeguards

TABLES = ("dlq", "archive", "metrics")


@dataclass
class Tally:
    """Of one stretch of time."""

    start: datetime
    rules: tuple
    totals: Counter = field(default_factory=Counter)
    deletions: list = field(default_factory=list)
    changes: list = field(default_factory=list)
    refused: int = 0


class History:
    def __init__(self, seed, queue, clocks):
        self.random, self.queue, self.clocks = random.Random(seed), queue, clocks
        self.names = (f"queue{number}" for number in range(1000))
        self.tables = cycle(self.random.sample(TABLES, len(TABLES)))
        self.operators = [person(name, "operator") for name in ("olga", "omar")]
        self.approvers = [person(name, "approver") for name in ("ada", "abe")]
        self.keeps, self.minimum, self.holds = {}, 7, set()
        self.restorable, self.policies, self.tallies = [], [], []

    def begin_a_stretch(self):
        self.clocks.advance(seconds=1)
        self.tally = Tally(timezone.now(), (dict(self.keeps), self.minimum, set(self.holds)))
        self.tallies.append(self.tally)
        self.clocks.advance(seconds=1)

    def act(self, what):
        self.operator, self.approver = self.random.choice(self.operators), self.random.choice(self.approvers)
        getattr(self, what)(next(self.names))

    def deleting(self, table, work, *facts):
        before = self.queue.count(table)
        run = work()
        gone = before - self.queue.count(table)
        self.tally.totals[table] += gone
        self.tally.deletions.append((run.pk, table, gone, self.operator.name, *facts))
        return run

    def purge(self, name):
        self.queue.add("dlq", self.random.randint(3, 7), queue=name)
        waivers = [waiver for waiver in ("waive_minimum", "skip_export") if self.random.random() < 0.4]
        run = approved_purge(self.operator, self.approver, {"queues": [name]}, **dict.fromkeys(waivers, True))

        def work():
            if self.random.random() < 0.3:
                runs.cancel(self.operator, one_slice(run, 0).pk)
            return finish(run)

        copy = "none" if "skip_export" in waivers else "all"
        self.deleting("dlq", work, [self.approver.name], waivers, copy)
        self.restorable += [run] * (copy == "all")

    def cleanup(self, name):
        table = next(self.tables)
        self.queue.add(table, self.random.randint(1, 5), queue=name)
        export = table == "archive" and self.random.random() < 0.5
        made = policy(self.operator, self.approver, table=table, queue=name, export=export)
        self.policies.append(made)
        self.keeps[made.pk] = "30d"
        approvers = [self.approver.name] * (table == "dlq")
        self.tally.changes.append(("policy.create", self.operator.name, approvers))
        copy = "all" if export or table == "dlq" else "none"
        self.deleting(table, lambda: clean(self.operator, made), approvers, [], copy)

    def restore(self, name):
        if self.restorable:
            before = self.queue.count("dlq")
            run = finish(start_restore(self.operator, self.restorable.pop().pk, reason="Needed"))
            self.tally.totals["restored"] += self.queue.count("dlq") - before
            self.holds.add(run.hold_id)
            self.tally.changes.append(("hold.place", "(worker)", []))

    def edit(self, name):
        if self.policies:
            edited = self.policies.pop(self.random.randrange(len(self.policies)))
            keep = self.keeps[edited.pk] = f"{self.random.randint(31, 90)}d"
            assert not isinstance(change_policy(self.operator, edited.pk, terms={"keep": keep}), Request)
            self.tally.changes.append(("policy.change", self.operator.name, []))

    def safeguard(self, name):
        before, self.minimum = self.minimum, self.random.choice([n for n in range(20) if n != self.minimum])
        set_safeguards(self.operator, self.approver, minimum_archive_days=self.minimum)
        approvers = [self.approver.name] * (self.minimum < before)
        self.tally.changes.append(("safeguards.change", self.operator.name, approvers))

    def hold(self, name):
        self.holds.add(place_hold(self.operator, table="dlq", filter={"queues": [name]}, reason="Case").pk)
        self.tally.changes.append(("hold.place", self.operator.name, []))

    def overstep(self, name):
        with pytest.raises(Forbidden):
            place_hold(self.approver, table="dlq", filter={"queues": [name]}, reason="Case")
        self.tally.refused += 1


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.large
def test_every_period_equals_the_tally(seed, queue, clocks, auditor, settings):
    settings.RETENTION_BATCH_SIZE = 2
    history = History(seed, queue, clocks)
    acts = ["purge"] * 7 + ["cleanup"] * 8 + ["restore", "edit", "safeguard", "hold", "overstep"] * 3
    history.random.shuffle(acts)
    for number, what in enumerate(acts):
        if number % 10 == 0:
            history.begin_a_stretch()
        history.act(what)
    history.begin_a_stretch()
    assert set(sum((tally.totals for tally in history.tallies), Counter())) == {*TABLES, "restored"}

    for first, end in combinations(range(len(history.tallies)), 2):
        tallies = history.tallies[first:end]
        report = report_of(auditor, tallies[0].start, history.tallies[end].start)

        deletions = [deletion for tally in tallies for deletion in tally.deletions]
        names = ("run", "table", "deleted", "requested_by", "approved_by", "waivers", "copy")
        assert [tuple(each[name] for name in names) for each in report["deletions"]] == deletions
        assert Counter(report["totals"]) == sum((tally.totals for tally in tallies), Counter())
        assert {
            kind: [each["run"] for each in found] for kind, found in report["exceptions"].items() if found
        } == {
            kind: found
            for kind, found in {
                "waivers": [each[0] for each in deletions if each[5]],
                "no_copy": [each[0] for each in deletions if each[6] == "none"],
            }.items()
            if found
        }
        changes = [each for each in report["changes"] if each["action"] != "store.pin"]
        assert [(each["action"], each["requested_by"], each["approved_by"]) for each in changes] == [
            change for tally in tallies for change in tally.changes
        ]
        rules = report["at_start"]
        assert (
            {each["policy"]: each["terms"]["keep"] for each in rules["policies"]},
            rules["safeguards"]["minimum_archive_days"],
            {each["hold"] for each in rules["holds"]},
        ) == tallies[0].rules
        assert sum(each["attempts"] for each in report["refused"]) == sum(tally.refused for tally in tallies)
        assert report["verification"]["intact"]
