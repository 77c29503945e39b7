import hashlib
import json

import pytest
from django.core.management import CommandError, call_command

from retention.audit.models import Entry
from retention.exports.lifetime import remove_expired_exports
from retention.exports.removal import clear_files
from retention.keys.files import ENCRYPTION_FILE
from retention.keys.keyring import current_pin
from retention.keys.signing import sign, verify
from retention.receipts import services as receipts
from retention.receipts.models import Receipt
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.chores import wrap_up_ended_runs
from retention.runs.models import FrozenRow, Run
from retention.runs.pruning import prune
from retention.runs.tasks import run_stopped
from tests.support.installation import Installation
from tests.support.people import api_of, browser_of
from tests.support.work import approved_purge, clean, finish, one_slice, pending_purge, policy, set_safeguards


@pytest.fixture
def run(queue, operator, approver, settings):
    settings.RETENTION_ENVIRONMENT = "Production"
    queue.add("dlq", 2, queue="mail")
    queue.add("dlq", queue="Billing")
    [edited] = queue.add("dlq", queue="other")
    run = approved_purge(operator, approver, reason="Сбой <b>почты</b>")
    queue.edit(edited)
    return finish(run)


@pytest.fixture
def file(run, tmp_path):
    path = tmp_path / "receipt.json"
    path.write_text(Receipt.objects.get().text)
    return path


def fetch(actor, run, **query):
    return api_of(actor).get(f"/api/v1/runs/{run.pk}/receipt/", query)


def check(path, key=None):
    call_command("verify_receipt", path, "--key", key or current_pin().signing_key)


def test_it_has_terms_people_totals_checksums_and_its_place_in_the_chain(run, viewer, export_folder):
    response = fetch(viewer, run)

    receipt = verify(response.json())
    request, totals = receipt["request"], receipt["totals"]
    assert (receipt["environment"], receipt["terms"]["filter"]) == ("Production", {"all_queues": True})
    assert (request["requested_by"], [vote["by"] for vote in request["approvals"]]) == (
        "operator",
        ["approver"],
    )
    assert (request["row_count"], totals["deleted"], totals["skipped"]["changed"]) == (4, 3, 1)
    assert totals["queues"] == [{"queue": "mail", "rows": 2}, {"queue": "Billing", "rows": 1}]
    [stored] = export_folder.glob("*/*.age")
    assert [each["sha256"] for each in receipt["export"]["files"]] == [
        hashlib.sha256(stored.read_bytes()).hexdigest()
    ]
    entry = Entry.objects.get(pk=receipt["audit"]["entry"])
    assert (entry.action, entry.hash) == ("run.finish", receipt["audit"]["hash"])
    assert (
        Entry.objects.get(action="receipt.issue").details["sha256"]
        == hashlib.sha256(response.content).hexdigest()
    )
    assert "someone@example.com" not in response.text


@pytest.mark.large
def test_a_dlq_cleanup_has_one_and_other_runs_have_none(run, queue, operator, approver, viewer):
    queue.add("archive")
    agreed = policy(operator, approver, table="dlq")
    cleanup = clean(operator, agreed)
    others = [clean(operator, agreed), clean(operator, policy(operator))]
    others.append(finish(start_restore(operator, run.pk, reason="Undo")))

    receipt = verify(fetch(viewer, cleanup).json())
    assert (receipt["terms"]["keep"], receipt["request"]["id"]) == ("30d", agreed.approval_id)
    assert "30 days" in browser_of(viewer).get(f"/runs/{cleanup.pk}/receipt/").text
    assert [fetch(viewer, other).json()["code"] for other in others] == ["no_receipt"] * 3


def test_a_purge_within_the_allowance_says_that_nobody_approved_it(
    queue, operator, approver, viewer, tmp_path, capsys
):
    queue.add("dlq")
    set_safeguards(operator, approver, unapproved_rows_per_day=5, export_required=False)
    run = finish(pending_purge(operator).run)
    (tmp_path / "r.json").write_bytes(fetch(viewer, run).content)

    check(tmp_path / "r.json")

    assert "nobody: it was within the daily allowance" in capsys.readouterr().out
    page = browser_of(viewer).get(f"/runs/{run.pk}/receipt/").text
    assert "within the daily allowance" in page and "No copy was made" in page


def test_it_comes_about_once_though_the_worker_dies_as_the_run_ends(
    queue, operator, approver, viewer, monkeypatch
):
    def die(document):
        raise SystemExit

    queue.add("dlq")
    run = approved_purge(operator, approver)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(receipts, "sign", die)
        finish(run)
    assert fetch(viewer, run).json()["code"] == "not_issued_yet"

    wrap_up_ended_runs()
    run_stopped.send(sender=Run, run=Run.objects.get())

    assert Receipt.objects.count() == Entry.objects.filter(action="receipt.issue").count() == 1


@pytest.mark.large
def test_a_resumed_run_gets_a_second_edition_and_the_first_stays(
    queue, operator, approver, viewer, settings, key_folder
):
    settings.RETENTION_BATCH_SIZE = 1
    queue.add("dlq", 3)
    run = one_slice(approved_purge(operator, approver), 0)
    moved = (key_folder / ENCRYPTION_FILE).rename(key_folder / "elsewhere")
    assert finish(run).state == "failed"
    moved.rename(key_folder / ENCRYPTION_FILE)
    wrap_up_ended_runs()

    finish(runs.resume(operator, run.pk))

    editions = [verify(fetch(viewer, run, **query).json()) for query in ({"edition": 1}, {})]
    found = [(each["edition"], each["run"]["state"], each["totals"]["deleted"]) for each in editions]
    assert found == [(1, "failed", 1), (2, "succeeded", 3)]
    assert "a newer edition replaces" in browser_of(viewer).get(f"/runs/{run.pk}/receipt/1/").text


def test_it_outlives_the_export_and_the_frozen_rows(run, file, viewer, clocks):
    clocks.advance(days=400)
    remove_expired_exports(), clear_files(), prune()

    assert not FrozenRow.objects.exists()
    browser = browser_of(viewer)
    assert browser.get(f"/runs/{run.pk}/receipt/1.json").content == file.read_bytes()
    page = browser.get(f"/runs/{run.pk}/receipt/").text
    assert "Сбой &lt;b&gt;почты" in page and "Billing" in page and "Do not rely" not in page


def test_the_page_disowns_a_receipt_edited_in_the_database(run, viewer):
    Receipt.objects.update(text=Receipt.objects.get().text.replace('"deleted": 3', '"deleted": 1'))

    assert "Do not rely on this receipt" in browser_of(viewer).get(f"/runs/{run.pk}/receipt/").text


@pytest.mark.large
def test_the_command_needs_no_database_and_makes_no_data_folder(file, tmp_path):
    with Installation(tmp_path / "auditor") as elsewhere:
        done = elsewhere.manage("verify_receipt", file, "--key", current_pin().signing_key)

    assert "genuine" in done.stdout and "approver" in done.stdout
    assert not list(elsewhere.folder.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_layout_and_encoding_may_change(file, tmp_path, capsys, encoding):
    text = json.dumps(json.loads(file.read_text()), indent="\t", sort_keys=True, ensure_ascii=False)
    file.write_text(text, encoding=encoding, newline="\r\n")
    (tmp_path / "key.txt").write_text(f"{current_pin().signing_key}\r\n", encoding=encoding)

    check(file, str(tmp_path / "key.txt"))

    assert "genuine" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"deleted": 3', '"deleted": 2'), "changed after it was signed"),
        (lambda text: text.replace('"deleted": 3', '"deleted": 2, "deleted": 3'), "appears twice"),
        (lambda text: text[:-40], "not JSON: .* at line"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[]", "not a signed document"),
        (lambda text: json.dumps(sign({"format": "retention-console/export"})), "another kind of document"),
    ],
)
def test_anything_else_is_refused_in_one_line(file, edit, message):
    file.write_text(edit(file.read_text()))

    with pytest.raises(CommandError, match=message):
        check(file)


@pytest.mark.parametrize(
    ("key", "message"), [("ed25519:" + "1" * 64, "not the key given"), ("nope.txt", "--key: ")]
)
def test_the_wrong_key_is_refused(file, key, message):
    with pytest.raises(CommandError, match=message):
        check(file, key)
