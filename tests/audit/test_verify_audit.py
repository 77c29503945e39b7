import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from retention.audit import proof
from retention.audit.checkpoints import write_checkpoint
from retention.audit.proof import check_history
from retention.keys.signing import sign
from tests.audit.history import local_checkpoints, move_head, note, rehash, tamper, write_history
from tests.support.tampering import switches

# So that each kind of tampering is also done on PostgreSQL.
pytestmark = pytest.mark.races


@pytest.fixture(autouse=True)
def ten_entries(db, monkeypatch):
    """With checkpoints at 4 and 8, read three at a time."""
    monkeypatch.setattr(proof, "_CHUNK", 3)
    for _ in range(2):
        write_history(4)
        write_checkpoint()
    write_history(2)


def verify(*args):
    output = io.StringIO()
    call_command("verify_audit", *args, stdout=output)
    return output.getvalue()


def complaints(*args):
    with pytest.raises(CommandError) as failure:
        verify(*args)
    return str(failure.value).splitlines()


def renumber(*moves):
    return [f"UPDATE audit_entry SET id = {new} WHERE id = {old}" for old, new in moves]


def test_an_untouched_history_is_intact():
    assert verify() == (
        "The audit history is intact. Entries: 10. Checkpoints: 2. "
        "No checkpoint covers the entries from 9 on yet.\n"
    )


@pytest.mark.parametrize(
    "assignment",
    [
        "at = '2020-01-01 00:00:00'",
        "actor = 'other'",
        "channel = 'web'",
        "address = '192.0.2.1'",
        "action = 'sample.start'",
        "subject = 'policy:4'",
        "subject_label = ''",
        "thread = 'request:1'",
        '"before" = NULL',
        """"after" = '{"keep": "9d"}'""",
        "details = '[1]'",
        "reason = 'step 0 '",
        "outcome = 'refused'",
        "previous_hash = 'abc'",
        "hash = 'abc'",
        "backdated = TRUE",
        *{
            "sqlite": ["at = 'soon'", "at = '2026-13-01 00:00:00'", "reason = x'00'", "details = '[1e999]'"],
            "postgresql": ["at = 'infinity'"],
        }.get(connection.vendor, []),
    ],
)
def test_an_edit_of_any_column(assignment):
    tamper(f"UPDATE audit_entry SET {assignment} WHERE id IN (5, 9)")
    assert complaints() == ["Entry 5 was edited."]


@pytest.mark.parametrize("number", [1, 6, 10])
def test_an_edit_with_a_fresh_hash(number):
    tamper(f"UPDATE audit_entry SET actor = 'other' WHERE id = {number}")
    rehash(number, number, head=False)
    assert complaints() == [f"Entry {number} was edited."]


@pytest.mark.parametrize(
    ("statements", "first"),
    [
        (["DELETE FROM audit_entry WHERE id = 1"], "Entry 1 was removed."),
        (["DELETE FROM audit_entry WHERE id IN (4, 5, 9)"], "Entry 4 was removed."),
        (["DELETE FROM audit_entry WHERE id = 9", *renumber((10, 9))], "Entry 9 was removed."),
        (renumber((2, 99), (3, 2), (99, 3)), "Entry 2 was reordered: it now stands at position 3."),
        (renumber((5, 99), (9, 5), (99, 9)), "Entry 5 was reordered: it now stands at position 9."),
        (renumber((6, 11)), "Entry 6 was reordered: it now stands at position 11."),
        (["DELETE FROM audit_entry WHERE id > 8"], "The history was truncated: entries 9 to 10 are missing."),
        (["DELETE FROM audit_entry"], "The history was truncated: entries 1 to 10 are missing."),
        (["DELETE FROM audit_chainhead"], "Entry 1 lies outside the chain that the console recorded."),
    ],
)
def test_removal_and_reordering(statements, first):
    tamper(*statements)
    assert complaints()[0] == first


def test_an_entry_slipped_in_behind_the_head():
    move_head(9)
    assert complaints() == ["Entry 10 lies outside the chain that the console recorded."]


@pytest.mark.parametrize("left", [0, 2, 5])
def test_a_truncation_with_the_head_moved_back(left):
    tamper(f"DELETE FROM audit_entry WHERE id > {left}")
    move_head(left)
    assert complaints() == [f"The history was truncated: entries {left + 1} to 8 are missing."]


@pytest.mark.parametrize(("number", "among"), [(1, "1 to 4"), (6, "5 to 8")])
def test_a_rewrite_of_everything_after_an_edit(number, among):
    tamper(f"UPDATE audit_entry SET actor = 'other' WHERE id = {number}")
    rehash(number, 10)
    [complaint] = complaints()
    assert complaint.startswith(f"The history was rewritten: the first change is among entries {among},")


def test_either_place_alone_exposes_a_rewrite():
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 1")
    rehash(1, 10)
    for file in local_checkpoints():
        file.unlink()
    assert "(export storage)" in complaints()[0]


def test_an_auditors_own_copy_exposes_a_rewrite_when_both_places_were_emptied(export_folder, tmp_path):
    copy = tmp_path / "kept.json"
    copy.write_bytes(b"\xef\xbb\xbf" + local_checkpoints()[1].read_bytes().replace(b"\n", b"\r\n"))
    assert "intact" in verify("--checkpoint", copy)
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 2")
    rehash(2, 10)
    for file in [*local_checkpoints(), *(export_folder / "checkpoints").iterdir()]:
        file.unlink()
    verify("--mend-index")

    assert "Checkpoints: 0." in verify()
    assert "among entries 1 to 8" in complaints("--checkpoint", copy)[0]


def test_a_checkpoint_that_cannot_be_read_is_named(tmp_path):
    assert complaints("--checkpoint", tmp_path / "gone")[0].endswith("No such file or directory.")


def resigned(content, **changes):
    return json.dumps(sign({**json.loads(content)["document"], **changes})).encode()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:100], "not valid JSON"),
        (lambda content: b"", "not valid JSON"),
        (lambda content: b"\xff\xfe\x00", "not valid JSON"),
        (lambda content: b"[" * 50_000, "not valid JSON"),
        (lambda content: b" " * 100_000, "too large"),
        (lambda content: b"{}", "not a signed document"),
        (lambda content: content.replace(b'"length": 8', b'"length": 7'), "changed after it was signed"),
        (lambda content: content.replace(b"ed25519:", b"ed25519:0"), "not among this console's keys"),
        (lambda content: resigned(content, format="receipt"), "another kind"),
        (lambda content: local_checkpoints()[0].read_bytes(), "holds another checkpoint"),
    ],
)
def test_a_damaged_or_forged_checkpoint(damage, cause):
    file = local_checkpoints()[1]
    file.write_bytes(damage(file.read_bytes()))
    [complaint] = complaints()
    assert complaint.startswith(f"The checkpoint {file.name} (data folder) is damaged or forged.")
    assert cause in complaint


def test_a_checkpoint_of_a_later_release_is_not_called_forged():
    file = local_checkpoints()[1]
    file.write_bytes(resigned(file.read_bytes(), version=2))
    assert complaints() == [
        "The checkpoints could not be checked. A checkpoint has version 2, which only a later release reads."
    ]


def test_triggers_left_off():
    connection.cursor().execute(switches(connection)[0][0])
    assert "no longer refuses changes" in complaints()[0]


def test_entries_and_checkpoints_that_arrive_during_a_check_are_no_damage():
    def grow(position):
        note()
        write_checkpoint()

    report = check_history(progress=grow)
    assert (report.findings, report.entries, report.checkpoints) == ([], 10, 2)
