import errno
import json
import os
import shutil
import stat
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from retention.exports import codec, storage
from retention.exports.reading import read_file
from retention.exports.writing import write_batch
from retention.keys.files import ENCRYPTION_FILE
from retention.storage.errors import DamagedExport, ExportError
from retention.store.connection import open_store
from retention.store.pin import check_pin
from retention.store.tables import Table
from tests.support.exports import dlq_row, exported
from tests.support.requirements import need

pytestmark = pytest.mark.django_db

AWKWARD = [
    None,
    "",
    "🔥 é",
    "a\0b",
    "a\r\nb\u2028c\x85d\x0b",
    '"\\',
    0.1,
    -0.0,
    1e22,
    2**63 - 1,
]


def write(*rows):
    return write_batch(run_id=1, table=Table.DLQ, rows=rows)


def test_awkward_values_come_back_exactly():
    rows = [dlq_row(f"job-{n}", Payload=value) for n, value in enumerate([*AWKWARD, 5.0, "x" * 3_000_000])]

    assert repr(read_file(exported(*rows))) == repr([row.values for row in rows])


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text() | st.floats(allow_nan=False, allow_infinity=False), min_size=1))
@pytest.mark.large
def test_any_text_or_number_comes_back_exactly(values):
    rows = [dlq_row(f"job-{n}", Payload=value) for n, value in enumerate(values)]

    assert repr([row["Payload"] for row in read_file(exported(*rows))]) == repr(values)


def test_age_and_gzip_open_a_file_without_the_console(export_folder, key_folder):
    need(shutil.which("age"), "the age program")
    rows = [dlq_row(f"job-{n}", Payload=value) for n, value in enumerate(AWKWARD)]
    path = export_folder / write(*rows).name

    opened = subprocess.check_output(["age", "--decrypt", "-i", key_folder / ENCRYPTION_FILE, path])
    lines = subprocess.check_output(["gzip", "-d"], input=opened).splitlines()

    assert [json.loads(line) for line in lines] == [row.values for row in rows]
    assert path.name.endswith(".jsonl.gz.age")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_encryption_can_be_off_and_older_files_still_open(export_folder, settings):
    encrypted = exported()
    settings.RETENTION_EXPORT_ENCRYPTION = "none"
    plain = exported()

    assert b"secret@example.com" in subprocess.check_output(["gzip", "-dc", export_folder / plain.name])
    assert read_file(plain) == read_file(encrypted) == [dlq_row().values]


@pytest.mark.parametrize(
    "value",
    [
        float("nan"),
        float("inf"),
        b"\xff",
        2**70 + 1,
        "half \ud83d",
        "\ud83d" + "\udd25",
        datetime(2025, 1, 1, tzinfo=UTC),
    ],
)
def test_a_row_that_cannot_be_exact_is_left_out_and_blocks_no_other(value):
    written = write(dlq_row("good"), dlq_row("bad", Payload=value))

    assert (written.row_count, written.unexportable) == (1, {"bad"})


def test_half_a_surrogate_pair_in_a_stored_file_is_read_exactly():
    assert codec.decode_rows(b'{"Payload":"half \\ud83d pair"}\n') == [{"Payload": "half \ud83d pair"}]


def test_no_file_is_made_for_no_rows(export_folder):
    assert write(dlq_row(Payload=b"")).name == ""
    assert not export_folder.exists()


def test_two_attempts_at_one_batch_are_two_files(export_folder, time_machine):
    time_machine.move_to("2026-01-01", tick=False)

    write(dlq_row()), write(dlq_row())

    assert len(list((export_folder / "run-1").iterdir())) == 2


def test_the_file_and_each_new_folder_are_synced(export_folder, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))

    path = export_folder / write(dlq_row()).name

    marker = export_folder / "retention-console.json"
    assert synced == {each.stat().st_ino for each in (path, marker, *path.parents[:3])}


def test_a_full_disk_is_named_and_leaves_no_piece(export_folder, monkeypatch):
    (export_folder / "run-1").mkdir(parents=True)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ExportError, match="cannot be written to: No space left on device"):
        write(dlq_row())
    assert not list((export_folder / "run-1").iterdir())


@pytest.mark.parametrize("still_in_the_store", [True, False])
def test_storage_that_returns_something_else_is_caught(export_folder, queue, monkeypatch, still_in_the_store):
    keys = queue.add("dlq")
    with open_store() as store:
        check_pin(store.identity())
        rows = store.read_whole(Table.DLQ, keys)
    if not still_in_the_store:
        queue.requeue(*keys)
    save = storage.save
    monkeypatch.setattr(storage, "save", lambda name, content: save(name, content[:-1]))

    with pytest.raises(ExportError, match="did not read back"):
        write(*rows)
    assert len(list((export_folder / "run-1").iterdir())) == (0 if still_in_the_store else 1)


def test_a_missing_key_stops_writing_and_is_not_called_damage(key_folder):
    file = exported()
    (key_folder / ENCRYPTION_FILE).unlink()

    with pytest.raises(ExportError, match="lacks the keys"):
        write(dlq_row())
    with pytest.raises(ExportError, match=f"needs the key {file.encryption_key}") as raised:
        read_file(file)
    assert not isinstance(raised.value, DamagedExport)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path, other: path.unlink(), "is missing"),
        (lambda path, other: path.write_bytes(path.read_bytes()[:-9]), "truncated"),
        (lambda path, other: path.write_bytes(path.read_bytes()[::-1]), "checksum"),
        (lambda path, other: other.replace(path), "replaced"),
    ],
)
def test_a_harmed_file_is_named(export_folder, harm, message):
    file, other = exported(dlq_row("job-1")), exported(dlq_row("job-2"))
    harm(export_folder / file.name, export_folder / other.name)

    with pytest.raises(DamagedExport, match=f"{file.name} .*{message}"):
        read_file(file)
