import random
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.management import CommandError, call_command

from retention.audit import proof
from retention.audit import search as searching
from retention.audit.actions import ACTIONS, Subject
from retention.audit.models import Outcome
from retention.audit.search import Query, follow, search
from retention.audit.words import key_of
from retention.core.actors import SHELL, WORKER
from tests.audit.history import EDIT, START, note, tamper, write_history, write_purge

pytestmark = pytest.mark.django_db
NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


def found(query, limit=50):
    numbers, page = [], search(query, limit=limit)
    while True:
        assert len(page.entries) <= limit
        numbers += [entry.id for entry in page.entries]
        if page.next is None:
            return numbers
        page = search(query, below=page.next, limit=limit)


def followed(query, limit):
    numbers, place = [], 0
    while place is not None:
        page = follow(query, after_id=place, limit=limit)
        assert len(page.entries) <= limit
        numbers, place = numbers + [entry.id for entry in page.entries], page.next
    return numbers


def matches(entry, query):
    return (
        all(getattr(query, name) in ("", getattr(entry, name)) for name in ("actor", "action", "outcome"))
        and (not query.subject or query.subject in (entry.subject, entry.thread))
        and (not query.after or entry.at >= query.after)
        and (not query.before or entry.at < query.before)
        and set(query.q.split()) <= set(entry.reason.split())
    )


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.large
def test_every_mix_of_filters_agrees_with_reading_every_entry(seed, monkeypatch):
    """With ties in time, a clock that jumps both ways, and stretches far shorter than the history."""
    monkeypatch.setattr(searching, "STRETCH", 7)
    monkeypatch.setattr(searching, "FURTHER", 2)
    dice, entries = random.Random(seed), []
    for number in range(80):
        minutes = number // 2 + dice.choice([0] * 8 + [-30, 6])
        with time_machine.travel(NOON + timedelta(minutes=minutes), tick=False):
            entries.append(
                note(
                    dice.choice([SHELL, WORKER]),
                    dice.choice([EDIT, START]),
                    Subject("request", dice.randint(1, 3), thread=dice.choice(["", "request:1"])),
                    outcome=dice.choice(list(Outcome)),
                    reason=" ".join(dice.sample(["red", "green", "blue"], 2)),
                )
            )
    hits = 0
    for _ in range(60):
        filters = {
            "actor": dice.choice(["(shell)", "(worker)"]),
            "action": EDIT.code,
            "subject": f"request:{dice.randint(1, 3)}",
            "outcome": dice.choice(Outcome.values),
            "after": NOON + timedelta(minutes=dice.randint(-20, 40)),
            "before": NOON + timedelta(minutes=dice.randint(-10, 50)),
            "q": dice.choice(["red", "blue green"]),
        }
        query = Query(**dict(dice.sample(sorted(filters.items()), dice.randint(0, 3))))
        expected = [entry.id for entry in reversed(entries) if matches(entry, query)]
        assert found(query, limit=dice.choice([4, 9, 50])) == expected, query
        assert followed(query, limit=dice.choice([4, 50])) == expected[::-1], query
        hits += bool(expected)
    assert hits > 40


@pytest.mark.parametrize(
    ("text", "is_found"),
    [
        ("INCIDENT", True),
        ("ёлка", True),
        ("inc-4711", True),
        ("4711 incident", True),
        ("invoice", True),
        ("SendInvoice", True),
        ("90d", True),
        ("mail", True),
        ("edited", True),
        ("skip_export", True),
        ("故障", True),
        ("incid", False),
        ("incident holiday", False),
    ],
)
def test_text_is_found_by_whole_words_anywhere_in_an_entry(text, is_found):
    note(
        reason="Incident INC-4711: Ёлка, 数据库故障",
        before={"keep": "90d"},
        after={"filter": {"types": ["Billing.SendInvoice"]}},
        details={"warnings": ["skip_export"]},
    )
    assert found(Query(q=text)) == ([1] if is_found else [])


def test_new_entries_do_not_shift_the_next_page():
    for _ in range(4):
        note()
    first = search(Query(), limit=2)
    note()
    second = search(Query(), below=first.next, limit=2)
    assert ([entry.id for entry in second.entries], second.next) == ([2, 1], None)


def test_an_entry_is_found_by_what_a_page_shows_of_it(operator, approver, monkeypatch):
    monkeypatch.setattr(searching, "STRETCH", 3)
    write_purge(operator, approver)
    for waivers in ([], ["waive_minimum"]):
        terms = {"skip_export": False, "waive_minimum": bool(waivers)}
        note(
            operator,
            ACTIONS["request.open"],
            Subject("request", 6),
            after=terms,
            details={"warnings": waivers},
        )
    expected = {
        "The worker": [6],
        "The worker finished the run": [6],
        "the": [8, 7, 6, 5, 4, 3, 2, 1],
        "refused": [2],
        "tried to approve": [2],
        "No export": [4, 3, 1],
        "skip_export": [4, 3, 1],
        "SKIP_EXPORT inc-4711": [1],
        "waive_minimum": [8],
        "Minimum retention waived": [8],
        "Воркер": [6],
        "завершён запуск": [6],
        "попытка": [2],
        "без выгрузки": [4, 3, 1],
        "подана заявка operator": [8, 7, 1],
        "refused worker": [],
    }
    assert {text: found(Query(q=text), limit=2) for text in expected} == expected


def test_a_word_taken_from_the_index_is_noticed_and_can_be_put_back(monkeypatch):
    monkeypatch.setattr(proof, "_CHUNK", 2)
    write_history(5)
    tamper(f'UPDATE audit_word SET "key" = 1 WHERE "key" = {key_of("step")} AND entry_id IN (3, 5)')
    assert found(Query(q="step")) == [4, 2, 1]
    with pytest.raises(CommandError, match="a search by text can miss entry 3,"):
        call_command("verify_audit")
    call_command("verify_audit", "--mend-index")
    assert found(Query(q="step")) == [5, 4, 3, 2, 1]
    assert proof.check_history().findings == []


def test_an_entry_too_long_to_index_whole_raises_no_false_alarm():
    note(after={"zzzz": [f"id{number}" for number in range(9000)], "a": "last"})
    assert proof.check_history().findings == []
