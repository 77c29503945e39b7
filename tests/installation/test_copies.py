"""A staging copy, and a console restored from a backup."""

import io
import shutil

import pytest
from django.core.management import CommandError
from django.urls import reverse

from approvals.errors import Conflict, Forbidden
from retention.audit.actions import ACCEPT_CONSOLE
from retention.audit.checkpoint_files import length_of, stored_names
from retention.audit.checkpoints import write_checkpoint
from retention.audit.models import ChainHead, Entry
from retention.audit.proof import check_history
from retention.audit.verifications import latest_result
from retention.core.actors import SHELL
from retention.exports import storage
from retention.exports.models import ExportFile
from retention.exports.reading import read_file
from retention.holds.services import place_hold
from retention.installation import markers, services
from retention.installation.acceptance import accept_console, find_doubts
from retention.installation.models import Console
from retention.installation.services import DeletionStopped, check_may_delete
from retention.keys.rotation import rotate_keys
from retention.policies.services import change_policy, delete_policy
from retention.runs import services as runs
from retention.storage.errors import StorageUnavailable
from tests.audit.history import local_checkpoints, note, write_history
from tests.installation.steps import alerts, back_up, command
from tests.support.work import approved_purge, policy, set_safeguards

pytestmark = pytest.mark.django_db


def hold(operator):
    return place_hold(operator, table="dlq", filter={"queues": ["billing"]}, reason="Legal")


@pytest.fixture
def staging(purged, settings):
    settings.RETENTION_ENVIRONMENT = "Staging"


@pytest.fixture
def restored(purged):
    restore = back_up()
    write_history(5)
    lost = write_checkpoint()
    restore()
    return lost


@pytest.mark.parametrize(
    ("copy", "alert"), [("staging", "console.renamed"), ("restored", "console.restored")]
)
def test_it_reads_but_writes_and_removes_nothing(request, share, copy, alert):
    request.getfixturevalue(copy)
    before, local, file = share.contents(), local_checkpoints(), ExportFile.objects.get()
    write_history(9)  # now longer than any checkpoint

    for attempt in (
        lambda: storage.save("run-9/file", b"new"),
        lambda: storage.delete(file.name),
        lambda: storage.delete_folder_if_empty("run-1"),
    ):
        with pytest.raises(StorageUnavailable, match="accept_console"):
            attempt()
    with pytest.raises(DeletionStopped, match="accept_console"):
        check_may_delete(exporting=False)

    assert write_checkpoint() is None
    assert (alerts(), share.contents(), local_checkpoints()) == ([alert], before, local)
    assert len(read_file(file)) == 3


def test_putting_the_name_back_is_enough(staging, settings):
    assert alerts()
    settings.RETENTION_ENVIRONMENT = "Production"
    assert alerts() == []


def test_the_overview_names_the_way_out(staging, client, operator):
    alerts()
    client.force_login(operator.user)
    page = client.get("/").text
    assert "This console may be a copy" in page
    assert "retention-console accept_console" in page


@pytest.mark.parametrize("options", [[], ["--new-storage"]])
def test_a_copy_is_refused_the_originals_storage(staging, share, options):
    before = share.contents()
    with pytest.raises(CommandError, match="marked for “Production”"):
        command("accept_console", *options)
    assert (alerts(), share.contents()) == (["console.renamed"], before)
    assert Entry.objects.get(action="console.accept").outcome == "refused"


def test_a_copy_is_accepted_with_storage_of_its_own(staging, share, settings, tmp_path):
    before, shared = share.contents(), settings.STORAGES
    settings.STORAGES = {**shared, "exports": shared["exports"] | {"OPTIONS": {"location": tmp_path / "own"}}}

    assert "Accepted" in command("accept_console")

    assert (alerts(), share.contents(), markers.read().environment) == ([], before, "Staging")
    assert "is intact" in command("verify_audit")
    settings.STORAGES = shared
    assert alerts() == ["storage.foreign"]


def test_a_true_rename_takes_the_marker_away_first(staging, export_folder):
    (export_folder / markers.NAME).unlink()
    assert alerts() == ["console.renamed"]

    command("accept_console", "--reason", "Renamed")

    entry = Entry.objects.get(action="console.accept")
    assert (entry.before["environment"], entry.after["environment"]) == ("Production", "Staging")
    assert (entry.actor, entry.reason, alerts()) == ("(shell)", "Renamed", [])


def test_acceptance_keeps_the_evidence_and_shows_the_break(restored, share, client, auditor):
    before, length = share.contents(), ChainHead.objects.get().length
    with pytest.raises(CommandError, match="truncated"):
        command("verify_audit")

    shown = command("accept_console")

    assert f"ends with entry {length}," in shown
    assert f"covers {restored.length} entries" in shown
    assert (alerts(), latest_result().state) == ([], "intact")
    assert before.items() <= share.contents().items()
    note()
    assert write_checkpoint().length == length + 2 < restored.length
    write_history(9)
    assert write_checkpoint().length > restored.length
    assert f"Entry {length + 1} accepted a break" in command("verify_audit")
    client.force_login(auditor.user)
    assert "accepted a break" in client.get(reverse("audit:proof")).text
    assert check_history(given=("the auditor's", restored.content)).findings


def test_a_truncation_after_an_acceptance_is_reported(restored):
    command("accept_console")
    truncate = back_up()
    note()
    write_checkpoint()
    truncate()

    assert [finding.kind for finding in check_history().findings] == ["truncated"]
    assert alerts() == ["console.restored"]


def test_an_acceptance_written_into_the_database_excuses_nothing(restored):
    undo = back_up()
    command("accept_console")
    genuine = Entry.objects.get(action="console.accept").details
    undo()
    widened = {"break": {**genuine["break"], "document": {**genuine["break"]["document"]}}}
    widened["break"]["document"]["checkpoints"] = stored_names()

    note(action=ACCEPT_CONSOLE, details=widened)
    note(action=ACCEPT_CONSOLE, details=genuine)  # signed, but for another place in the chain

    assert "accepted a break" not in "".join(map(str, check_history().findings))
    assert restored.name in find_doubts().strangers
    assert alerts() == ["console.restored"]


def test_the_original_stops_once_another_console_has_signed(purged, export_folder):
    write_history(3)
    write_checkpoint()
    (export_folder / "checkpoints" / f"{2:012}-{'a' * 16}.json").write_text("shorter than our newest")
    assert alerts() == ["console.restored"]


def test_a_backup_from_before_the_keys_rotated_shows(purged, key_folder, tmp_path):
    restore, keys = back_up(), shutil.copytree(key_folder, tmp_path / "old-keys")
    rotate_keys(SHELL)
    write_checkpoint()
    restore()
    shutil.copytree(keys, key_folder, dirs_exist_ok=True)
    assert alerts() == ["console.restored"]


def test_what_one_machine_saw_stops_the_others(restored, export_folder, settings, tmp_path):
    (export_folder / "checkpoints" / restored.name).unlink()
    assert alerts() == ["console.restored"]
    settings.RETENTION_DATA_DIR = tmp_path
    assert alerts() == ["console.restored"]
    command("accept_console")
    assert alerts() == []


def test_a_long_list_of_checkpoints_is_still_compared_for_every_slice(purged, export_folder, monkeypatch):
    monkeypatch.setattr(services, "_MANY_CHECKPOINTS", 0)
    check_may_delete(exporting=True)
    (export_folder / "checkpoints" / f"{999:012}-{'a' * 16}.json").touch()

    with pytest.raises(DeletionStopped):
        check_may_delete(exporting=True)
    with pytest.raises(StorageUnavailable):
        storage.save("run-9/file", b"new")


def test_only_what_was_shown_is_accepted_and_only_from_a_shell(restored, export_folder, operator):
    shown = find_doubts()
    with pytest.raises(Forbidden):
        accept_console(operator, shown)
    (export_folder / "checkpoints" / f"{999:012}-{'a' * 16}.json").touch()
    with pytest.raises(Conflict, match="changed"):
        accept_console(SHELL, shown)


def test_a_dry_run_and_a_no_at_the_terminal_accept_nothing(restored, monkeypatch):
    length = ChainHead.objects.get().length
    assert "Holds in force: 0" in command("accept_console", "--dry-run")
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("no\nyes\n"))
    terminal.isatty = lambda: True
    with pytest.raises(CommandError, match="not accepted"):
        command("accept_console")
    assert (ChainHead.objects.get().length, alerts()) == (length, ["console.restored"])

    assert "Accepted" in command("accept_console")
    assert "nothing to accept" in command("accept_console")
    assert Entry.objects.filter(action="console.accept").count() == 1


@pytest.mark.parametrize("change", ["hold", "safeguard", "lengthen", "disable", "remove", "cancel"])
def test_each_protection_is_signed_as_it_commits(
    queue, operator, approver, django_capture_on_commit_callbacks, change
):
    queue.add("dlq")
    kept, run = policy(operator), approved_purge(operator, approver)
    with django_capture_on_commit_callbacks(execute=True):
        {
            "hold": lambda: hold(operator),
            "safeguard": lambda: set_safeguards(operator, export_keep_days=999),
            "lengthen": lambda: change_policy(operator, kept.pk, terms={"keep": "90d"}),
            "disable": lambda: change_policy(operator, kept.pk, terms={"enabled": False}),
            "remove": lambda: delete_policy(operator, kept.pk),
            "cancel": lambda: runs.cancel(operator, run.pk),
        }[change]()

    assert [length_of(name) for name in stored_names()] == [ChainHead.objects.get().length]


def test_the_worker_signs_a_hold_that_the_request_could_not(
    purged, share, operator, django_capture_on_commit_callbacks
):
    share.unmount()
    with django_capture_on_commit_callbacks(execute=True):
        placed = hold(operator)
    assert share.contents() == {}
    share.mount()

    alerts()

    assert length_of(stored_names()[-1]) == placed.entry_id
    note()
    alerts()
    assert length_of(Console.objects.get().checkpoint) == length_of(stored_names()[-1]) == placed.entry_id
