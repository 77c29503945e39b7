"""Random customers among near misses, in every place. The test knows whose each row is, since it wrote it."""

import gzip
import json
import shutil
import subprocess
from datetime import timedelta
from random import Random
from typing import NamedTuple
from urllib.parse import quote

import pytest

from retention.erasures import outcome
from retention.erasures.matching import Wanted
from retention.exports.verification import verify_export
from retention.exports.writing import write_batch
from retention.holds.services import place_hold
from retention.keys.files import ENCRYPTION_FILE
from retention.restores.services import start_restore
from retention.store.tables import Table
from tests.support.erasures import erase
from tests.support.exports import dlq_row
from tests.support.requirements import need
from tests.support.work import approved_purge, clean, finish, policy

pytestmark = pytest.mark.large

COLUMNS = {
    "dlq": ["Payload", "Tags", "ErrorDetails", "CreatedBy"],
    "archive": ["Payload", "Tags", "CreatedBy"],
}


class Customer(NamedTuple):
    number: int
    email: str
    name: str


class Author:
    """Writes the texts of rows that are one customer's, or only look it."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        first = random.choice(["Anna", "Zoë", "Ирина", "Seán", "Tom"])
        last = random.choice(["Berg", "Müller", "O'Neill", "Соколова"])
        local = random.choice(["anna.berg", "zoe+shop", "sean.o'neill", "n_ivanova", "t-4711"])
        self.her = Customer(random.randrange(10_000, 99_999), f"{local}@example.com", f"{first} {last}")
        self.wanted = [Wanted(self.her.email), Wanted(self.her.name)]
        self.is_tied = seed % 2 == 0
        self.wanted.append(Wanted(str(self.her.number), "customerId" if self.is_tied else ""))

    def columns(self, table, is_hers):
        """Near misses in every column, and for a row of hers one true value in one of them."""
        columns = COLUMNS[table]
        texts = {column: self._text(column, *self._near_miss()) for column in columns}
        if is_hers:
            name, value = self._true_value()
            needs_json = name == "customerId" and self.is_tied
            column = self.random.choice(
                [c for c in columns if not needs_json or c in ("Payload", "ErrorDetails")]
            )
            texts[column] = self._text(column, name, value, needs_json=needs_json)
        return texts

    def _true_value(self):
        number, email, name = self.her
        case = self.random.choice([str, str.upper, str.lower])
        return self.random.choice(
            [
                ("customerId", self.random.choice([number, str(number), [7, number]])),
                ("to", case(email)),
                ("link", f"https://shop.example/?to={quote(email, safe='')}&page=2"),
                ("note", f"Dear\n{case(name)}."),
            ]
        )

    def _near_miss(self):
        number, email, name = self.her
        numbers = [number + 100_000, number * 10, number + 0.5, f"0.{number}", f"INV-{number}", number + 1]
        emails = [
            f"jo{email}",
            f"x.{email}",
            f"o'{email}",
            f"é{email}",
            f"{email}.au",
            email.partition("@")[0],
        ]
        elsewhere = [("orderId", number), ("oldCustomerId", number)] if self.is_tied else []
        return self.random.choice(
            [
                ("customerId", self.random.choice(numbers)),
                ("to", self.random.choice(emails)),
                ("note", self.random.choice([f"Jo{name}", f"{name}son", f"{name}-Smith"])),
                *elsewhere,
            ]
        )

    def _text(self, column, name, value, needs_json=False):
        random, bare = self.random, str(value).replace("\n", " ")
        if column == "Tags":
            return f"vip,{bare},eu"
        if column == "CreatedBy":
            return bare
        if column == "ErrorDetails" and not needs_json and random.random() < 0.5:
            return f"System.Exception: Nothing for {bare}.\r\n   at Shop.Send()"
        document = {"kind": "order", name: value, "total": 12.5}
        for _level in range(random.randrange(3)):
            document = random.choice([{"items": [document]}, {"body": self._json(document)}])
        text = self._json(document)
        return (
            text if column == "Payload" else f"System.Exception: Refused '{text[:-2]}…\r\n   at Shop.Send()"
        )

    def _json(self, document):
        text = json.dumps(document, ensure_ascii=self.random.random() < 0.5)
        return text.replace("+", "\\u002B").replace("'", "\\u0027") if self.random.random() < 0.5 else text


def opened_with_age(folder, keys):
    """The rows of every file in the storage, and the text of those that have no rows."""
    rows, documents = [], []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".json":
            documents.append(path.read_text())
            continue
        content = path.read_bytes()
        if path.suffix == ".age":
            content = subprocess.check_output(
                ["age", "--decrypt", "-i", keys / ENCRYPTION_FILE], input=content
            )
        rows += map(json.loads, gzip.decompress(content).splitlines())
    return rows, documents


def by_id(rows):
    return sorted(rows, key=lambda row: row["Id"])


@pytest.fixture
def check(operator, eraser, approver, settings, export_folder, key_folder):
    need(shutil.which("age"), "the age program")
    settings.RETENTION_BATCH_SIZE = 6

    def check(queue, seed, rows):
        author, hers, written = Author(seed), set(), {}

        def texts_of(key, table, number):
            is_hers = number < 2 or (number > 2 and author.random.random() < 0.3)
            hers.update([key] * is_hers)
            return author.columns(table, is_hers)

        def fill(table, name, days=60):
            """Its first two rows are hers, and the third is not."""
            keys = [f"{name}-{number}" for number in range(rows)]
            for number, key in enumerate(keys):
                queue.add(table, id=key, queue=name, age=timedelta(days), **texts_of(key, table, number))
            written.update(queue.rows(table))
            return keys

        def purge(name):
            return finish(approved_purge(operator, approver, {"queues": [name]}))

        sealed, plain = fill("dlq", "sealed"), fill("dlq", "plain")
        runs = [purge("sealed")]
        settings.RETENTION_EXPORT_ENCRYPTION = "none"
        runs.append(purge("plain"))
        settings.RETENTION_EXPORT_ENCRYPTION = "age"
        fill("archive", "cleaned", days=200)
        runs.append(clean(operator, policy(operator, keep="100d", export=True)))
        live, archived = fill("dlq", "live"), fill("archive", "archived")
        lost = [dlq_row(f"lost-{n}", **texts_of(f"lost-{n}", "dlq", n)) for n in range(rows)]
        write_batch(run_id=900, table=Table.DLQ, rows=lost)
        finish(start_restore(operator, runs[0].pk, filter={"ids": sealed[1:4]}, reason="Undo"))
        held = {"dlq": [live[0], live[2], plain[0]], "archive": [archived[0]]}
        for table, keys in held.items():
            place_hold(operator, table=table, filter={"ids": keys}, reason="Dispute")
        kept = hers.intersection(held["dlq"] + held["archive"])
        going = hers - kept
        in_store = {table: queue.rows(table) for table in COLUMNS}
        in_files, _documents = opened_with_age(export_folder, key_folder)
        assert (len(in_files), len(in_store["dlq"])) == (4 * rows, rows + 3)

        erasure = erase(eraser, approver, *author.wanted)

        assert (erasure.state, erasure.remaining["held"]) == ("succeeded", len(kept))
        for table, before in in_store.items():
            assert queue.rows(table) == {key: row for key, row in before.items() if key not in going}
        left, documents = opened_with_age(export_folder, key_folder)
        assert by_id(left) == by_id(row for row in in_files if row["Id"] not in going)
        assert not [text for text in documents for value in author.her[1:] if json.dumps(value)[1:-1] in text]
        erased = {table: len(going.intersection(before)) for table, before in in_store.items()}
        assert outcome.erased_by(erasure) == erased | {"exports": len(in_files) - len(left)}
        for run in runs:
            assert verify_export(operator, run.pk) == []
            assert finish(start_restore(operator, run.pk, reason="Undo")).state == "succeeded"
        everything = queue.rows("dlq") | queue.rows("archive")
        assert everything == {key: row for key, row in written.items() if key not in going}

    return check


@pytest.mark.parametrize("seed", range(4))
def test_exactly_her_rows_go(check, queue, seed):
    check(queue, seed, rows=20)


def test_exactly_her_rows_go_on_each_job_store(check, any_queue):
    check(any_queue, seed=6, rows=7)
