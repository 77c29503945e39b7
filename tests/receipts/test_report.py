import csv
import hashlib
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from approvals.errors import Forbidden
from retention.accounts.access import deactivate, grant_roles, reactivate, revoke_roles
from retention.accounts.people import create_account
from retention.audit.actions import FIND_DAMAGE, Subject
from retention.audit.chain import hash_of
from retention.audit.models import ChainHead, Entry
from retention.audit.recording import record, sum_up_refusals
from retention.audit.verifications import request_verification
from retention.core.actors import SHELL, WORKER
from retention.exports.lifetime import remove_expired_exports
from retention.exports.removal import clear_files
from retention.holds.services import place_hold, request_release
from retention.keys.files import ENCRYPTION_FILE
from retention.keys.keyring import current_pin
from retention.policies.services import change_policy, delete_policy, renew_policy
from retention.receipts.period import excerpt
from retention.receipts.period.document import period_report
from retention.receipts.period.periods import Period, usual_periods
from retention.receipts.views import report as views
from retention.restores.services import start_restore
from retention.runs import services as runs
from retention.runs.models import FrozenRow, Run
from retention.runs.pruning import prune
from tests.formats.make_sample import SAMPLES
from tests.receipts.periods import DAY, fetch, page_text, query, report_of
from tests.support.interleaving import Crash, raising
from tests.support.people import api_of, browser_of
from tests.support.tampering import unguarded
from tests.support.work import (
    approve,
    approved_purge,
    clean,
    crash,
    finish,
    one_slice,
    pending_purge,
    policy,
    set_safeguards,
)

NOTHING = {"dlq": 0, "archive": 0, "metrics": 0, "restored": 0}


@pytest.fixture
def purge(queue, operator, approver):
    queue.add("dlq", 3)
    return finish(approved_purge(operator, approver))


@pytest.fixture
def edge(clocks):
    """Lets some time pass, and gives a moment in the middle of it."""

    def later():
        clocks.advance(hours=2)
        return timezone.now() - timedelta(hours=1)

    return later


def fields(items, *names):
    return [tuple(item[name] for name in names) for item in items]


def summary(response, tmp_path, capsys):
    (file := tmp_path / "report.json").write_bytes(response.content)
    call_command("verify_receipt", file, "--key", current_pin().signing_key)
    return capsys.readouterr().out


def test_an_empty_history(auditor):
    report = report_of(auditor)

    assert (report["totals"], report["deletions"], report["verification"]["intact"]) == (NOTHING, [], True)
    assert "No deletion was recorded" in page_text(auditor)
    assert "Pick a period" in browser_of(auditor).get("/reports/period/").text


def test_the_file_is_checked_offline_and_its_download_is_audited(purge, auditor, tmp_path, capsys):
    response = fetch(auditor)

    said = summary(response, tmp_path, capsys)

    assert said.startswith("The report is genuine.") and "DLQ 3, archive 0, metrics 0" in said
    entry = Entry.objects.get(action="report.issue")
    assert (entry.actor, entry.details["sha256"]) == ("auditor", hashlib.sha256(response.content).hexdigest())
    response.content = response.content.replace(b'"dlq": 3', b'"dlq": 2')
    with pytest.raises(CommandError, match="not a valid"):
        summary(response, tmp_path, capsys)


def test_a_scheduled_cleanup_is_credited_to_those_behind_its_policy(queue, operator, approver, auditor):
    queue.add("dlq", 2), queue.add("metrics", 4)
    for table in ("dlq", "metrics"):
        clean(WORKER, policy(operator, approver, table=table))

    report = report_of(auditor)

    assert fields(report["deletions"], "table", "deleted", "requested_by", "approved_by", "started_by") == [
        ("dlq", 2, "operator", ["approver"], "(worker)"),
        ("metrics", 4, "operator", [], "(worker)"),
    ]


@pytest.mark.large
def test_a_run_that_ends_twice_across_an_edge_counts_each_row_once(
    queue, operator, approver, auditor, settings, key_folder, edge
):
    settings.RETENTION_BATCH_SIZE = 1
    queue.add("dlq", 3)
    run = one_slice(approved_purge(operator, approver), 0)
    moved = (key_folder / ENCRYPTION_FILE).rename(key_folder / "elsewhere")
    finish(run)
    moved.rename(key_folder / ENCRYPTION_FILE)
    middle = edge()
    finish(runs.resume(operator, run.pk))

    first, second, whole = (report_of(auditor, *period) for period in ((None, middle), (middle, None), ()))

    assert [fields(each["deletions"], "deleted", "deleted_earlier", "state") for each in (first, second)] == [
        [(1, 0, "failed")],
        [(2, 1, "succeeded")],
    ]
    assert (fields(whole["deletions"], "run", "deleted"), whole["totals"]["dlq"]) == ([(run.pk, 3)], 3)
    assert fields(whole["exceptions"]["failed_runs"], "ended_as", "state") == [("failed", "succeeded")]
    assert second["exceptions"]["failed_runs"] == []
    assert "Runs that failed" in page_text(auditor) and "and 1 earlier" in page_text(auditor, middle)


def test_a_run_that_outlasts_a_period_is_named_in_it_and_counted_where_it_ends(
    queue, operator, approver, auditor, edge
):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver, skip_export=True)
    start, end = edge(), edge()
    finish(run)
    past = edge()

    during, afterwards, later = (
        report_of(auditor, start, end),
        report_of(auditor, end),
        report_of(auditor, past),
    )

    assert (during["totals"], fields(during["unfinished"], "run")) == (NOTHING, [(run.pk,)])
    assert fields(during["exceptions"]["waivers"], "waivers", "deleted") == [(["skip_export"], 0)]
    assert (afterwards["totals"]["dlq"], afterwards["unfinished"]) == (3, [])
    assert not any([later["deletions"], later["unfinished"], *later["exceptions"].values()])
    assert "Runs that had not ended" in page_text(auditor, start, end)


def test_a_period_includes_its_start_and_not_its_end(purge, auditor):
    ended = Entry.objects.get(action="run.finish").at

    assert [report_of(auditor, *each)["totals"]["dlq"] for each in ((ended, None), (None, ended))] == [3, 0]


def test_entries_written_while_the_clock_was_behind_count_by_their_time(
    queue, operator, approver, auditor, time_machine
):
    now = timezone.now()
    time_machine.move_to(now + 30 * DAY)
    record(WORKER, FIND_DAMAGE, Subject("export", 9))
    time_machine.move_to(now)
    queue.add("dlq", 3)
    finish(approved_purge(operator, approver))

    report = report_of(auditor)

    assert (report["totals"]["dlq"], report["exceptions"]["damage"]) == (3, [])
    assert report["verification"]["intact"]
    assert report_of(auditor, now + DAY, now + 40 * DAY)["totals"] == NOTHING


@pytest.mark.large
def test_doubt_damage_and_purges_without_approval_are_exceptions(queue, operator, approver, auditor, steps):
    [only] = queue.add("dlq")
    doubtful = approved_purge(operator, approver)
    steps.before_write(raising(Crash()))
    crash(doubtful)
    queue.requeue(only)
    finish(doubtful)
    set_safeguards(operator, approver, unapproved_rows_per_day=10)
    queue.add("dlq", 2)
    alone = finish(Run.objects.get(request=pending_purge(operator)))
    record(WORKER, FIND_DAMAGE, Subject("export", alone.pk), reason="A file is missing.")

    exceptions, page = report_of(auditor)["exceptions"], page_text(auditor)

    assert fields(exceptions["in_doubt"], "run", "in_doubt") == [(doubtful.pk, 1)]
    assert fields(exceptions["no_approval"], "run", "deleted") == [(alone.pk, 2)]
    assert fields(exceptions["damage"], "reason") == [("A file is missing.",)]
    for text in ("Rows in doubt", "with no approval", "A file is missing."):
        assert page.index(text) < page.index('id="totals"')


@pytest.mark.large
def test_the_rules_at_the_start_and_each_change_since(queue, operator, approver, auditor, edge):
    kept, gone = policy(operator, approver, table="dlq", keep="90d"), policy(operator)
    delete_policy(operator, gone.pk)
    set_safeguards(operator, minimum_dlq_days=40)
    hold, released = (place_hold(operator, table="dlq", filter={"queues": [q]}, reason="Case") for q in "ab")
    approve(approver, request_release(operator, released.pk, reason="Closed"))
    start = edge()
    approve(approver, change_policy(operator, kept.pk, terms={"keep": "60d"}, reason="Shorter"))
    set_safeguards(operator, minimum_dlq_days=50)
    approve(approver, request_release(operator, hold.pk, reason="Closed"))

    report = report_of(auditor, start)

    [standing] = report["at_start"]["policies"]
    assert (standing["terms"]["keep"], standing["approved_by"]) == ("90d", ["approver"])
    assert report["at_start"]["safeguards"]["minimum_dlq_days"] == 40
    assert fields(report["at_start"]["holds"], "hold") == [(hold.pk,)]
    assert fields(report["changes"], "action", "requested_by", "approved_by") == [
        ("policy.change", "operator", ["approver"]),
        ("safeguards.change", "operator", []),
        ("hold.release", "operator", ["approver"]),
    ]
    assert "<del>90d</del> → <ins>60d</ins>" in page_text(auditor, start)


def test_a_waiver_reads_as_lapsed_until_it_is_approved_again(queue, operator, approver, auditor, edge):
    pings = policy(operator, approver, type="ping", keep="1d", waive_minimum=True)
    starts = [edge()]
    set_safeguards(operator, minimum_archive_days=40)
    change_policy(operator, pings.pk, terms={"keep": "2d"})
    starts.append(edge())
    approve(approver, renew_policy(operator, pings.pk, reason="Still noise"))
    starts.append(edge())

    standing = [report_of(auditor, start)["at_start"]["policies"][0] for start in starts]

    assert [each["waiver_lapsed"] for each in standing] == [False, True, False]
    assert "Waiver lapsed" in page_text(auditor, starts[1])


def test_the_hold_of_a_restore_stands_until_it_lapses(purge, operator, auditor):
    finish(start_restore(operator, purge.pk, reason="Needed after all"))
    now = timezone.now()

    holds = [report_of(auditor, now + n * DAY, now + 9 * DAY)["at_start"]["holds"] for n in (6, 8)]

    assert [len(each) for each in holds] == [1, 0]


def test_a_hold_with_an_end_stands_until_then_with_its_terms(queue, operator, auditor):
    now = timezone.now()
    terms = {"younger_than": "7y", "until": (now + 7 * DAY).isoformat()}
    place_hold(operator, table="dlq", filter={"all_queues": True}, reason="The law", **terms)

    [standing], ended = (
        report_of(auditor, now + n * DAY, now + 9 * DAY)["at_start"]["holds"] for n in (6, 8)
    )

    assert terms.items() <= standing["terms"].items()
    assert (datetime.fromisoformat(standing["ends_by"]), ended) == (now + 7 * DAY, [])


def test_who_held_which_role(auditor, edge):
    ann, bob = (create_account(SHELL, name=n, roles=["operator"], password=None) for n in ("ann", "bob"))
    create_account(SHELL, name="cat", roles=["admin"], password=None, email="cat@example.com")
    deactivate(SHELL, user_id=bob.pk)
    start = edge()
    grant_roles(SHELL, user_id=ann.pk, roles=["approver"])
    revoke_roles(SHELL, user_id=ann.pk, roles=["operator"])
    end = edge()
    reactivate(SHELL, user_id=bob.pk)

    def roles(*period):
        found = report_of(auditor, *period)["roles"]
        return [(each["account"], each["role"], each["until"] is None) for each in found]

    assert roles(start, end) == [
        ("ann", "approver", True),
        ("ann", "operator", False),
        ("cat", "admin", True),
    ]
    assert roles(end) == [("ann", "approver", True), ("bob", "operator", True), ("cat", "admin", True)]
    assert b"cat@example.com" not in fetch(auditor).content


def test_refusals_are_counted_with_their_repeats(viewer, auditor, edge):
    for _ in range(8):
        with pytest.raises(Forbidden):
            place_hold(viewer, table="dlq", filter={"queues": ["a"]}, reason="Mine")
    edge(), sum_up_refusals()

    assert fields(report_of(auditor)["refused"], "actor", "action", "attempts") == [
        ("viewer", "hold.place", 8)
    ]


def test_it_is_the_same_after_the_console_pruned_its_tables(purge, queue, operator, auditor, clocks):
    queue.add("archive", 2)
    clean(operator, made := policy(operator, export=True))
    period = Period(timezone.now() - DAY, timezone.now() + DAY)
    clocks.advance(days=2)
    first = period_report(auditor, period)

    delete_policy(operator, made.pk)
    clocks.advance(days=400)
    remove_expired_exports(), clear_files(), prune()
    tables = set()

    def note(execute, sql, *others):
        tables.update(name for name in known if f"{connection.ops.quote_name(name)}" in sql)
        return execute(sql, *others)

    known = connection.introspection.table_names()
    with connection.execute_wrapper(note):
        second = period_report(SHELL, period)

    assert not FrozenRow.objects.exists()
    assert tables == {"audit_entry", "audit_chainhead", "audit_verification"}
    assert fields(second["deletions"], "deleted", "copy") == [(3, "all"), (2, "all")]
    assert {name for name in first if first[name] != second[name]} == {
        "issued_at",
        "issued_to",
        "verification",
    }


def test_a_history_that_the_first_release_wrote(db):
    with closing(sqlite3.connect(":memory:")) as old:
        old.executescript((SAMPLES / "0.1.0" / "console.sql").read_text(encoding="utf-8"))
        old.row_factory = sqlite3.Row
        for row in map(dict, old.execute("SELECT * FROM audit_entry ORDER BY id")):
            row |= {name: json.loads(row[name] or "null") for name in ("before", "after", "details")}
            last = Entry.objects.create(**row | {"at": datetime.fromisoformat(row["at"]).replace(tzinfo=UTC)})
    ChainHead(pk=1, length=last.id, hash=last.hash).save()

    report = period_report(SHELL, Period(last.at - DAY, last.at + DAY))

    assert report["verification"]["intact"]
    assert fields(report["deletions"], "table", "deleted", "requested_by", "approved_by", "copy") == [
        ("dlq", 3, "operator", ["approver"], "all"),
        ("archive", 2, "operator", [], "all"),
    ]


def edit(entry):
    Entry.objects.filter(pk=entry.pk).update(actor="mallory", details={"deleted": 999}, after=[1])


def edit_and_hash_again(entry):
    entry.actor, entry.details = "mallory", {"deleted": 999}
    entry.hash = hash_of(entry)
    entry.save()


def remove(entry):
    Entry.objects.filter(pk=entry.pk).delete()


def move_out_of_the_period(entry):
    Entry.objects.filter(pk=entry.pk).update(at=entry.at - 100 * DAY)


@pytest.mark.parametrize(
    ("action", "tamper"),
    [
        *(("run.finish", how) for how in (edit, edit_and_hash_again, remove, move_out_of_the_period)),
        # These lie before the period.
        ("request.open", edit),
        ("request.open", edit_and_hash_again),
        ("run.queue", edit),
        ("hold.place", edit),
    ],
)
@pytest.mark.large
def test_damage_is_said_first_and_never_repeated_as_fact(
    queue, operator, approver, auditor, edge, tmp_path, capsys, action, tamper
):
    place_hold(operator, table="dlq", filter={"queues": ["legal"]}, reason="Case")
    queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    start = edge()
    finish(run)
    entry = Entry.objects.get(action=action)
    with unguarded():
        tamper(entry)

    response, page, sheet = (
        fetch(auditor, start),
        page_text(auditor, start),
        fetch(auditor, start, path="period.csv"),
    )

    report = response.json()["document"]
    assert not report["verification"]["intact"]
    assert report["verification"]["findings"][0]["entry"] == entry.pk
    assert "mallory" not in response.text and report["totals"]["dlq"] in (0, 3)
    assert page.index("is not intact") < page.index("Usual periods")
    assert summary(response, tmp_path, capsys).startswith("The audit history is DAMAGED")
    assert "DAMAGED" in sheet["Content-Disposition"]
    assert all(line.startswith("damaged,") for line in sheet.text.splitlines()[1:])


def test_damage_that_only_a_full_verification_found(purge, operator, auditor, edge):
    set_safeguards(operator, minimum_dlq_days=40), set_safeguards(operator, minimum_dlq_days=50)
    start = edge()
    with unguarded():
        remove(Entry.objects.get(action="request.approve"))
    assert report_of(auditor, start)["verification"]["latest_full"] is None

    request_verification(auditor)

    verification = report_of(auditor, start)["verification"]
    assert (verification["intact"], verification["latest_full"]["state"]) == (False, "broken")


@pytest.mark.large
def test_what_people_typed_stays_text(queue, operator, approver, auditor):
    formula, markup = '=HYPERLINK("x");@SUM(1)\n<script>alert(1)</script>', "+<img src=x>"
    queue.add("dlq"), queue.add("archive", queue=markup)
    finish(approved_purge(operator, approver, reason=formula, skip_export=True))
    clean(operator, policy(operator, queue=markup))
    place_hold(operator, table="dlq", filter={"queues": [markup]}, reason=formula)

    pages = page_text(auditor) + page_text(auditor, timezone.now())
    purged, cleaned = csv.DictReader(
        io.StringIO(fetch(auditor, path="period.csv").content.decode("utf-8-sig"))
    )

    assert "<script>alert" not in pages and "<img src=x" not in pages
    assert "&lt;script&gt;alert" in pages and "&lt;img src=x" in pages
    assert purged["reason"] == "'" + formula.replace(";@", ";'@") and cleaned["queue"] == f"'{markup}"
    assert fields([purged], "history", "deleted", "approved_by", "waivers", "copy") == [
        ("intact", "1", "approver", "skip_export", "none")
    ]


@pytest.mark.parametrize(
    ("given", "field", "words"),
    [
        ("after=2026-04-01&before=2026-01-01", "before", "reversed"),
        ("after=2026-01-01&before=2026-01-01", "before", "empty"),
        ("after=spring&before=2026-01-01", "after", "Write a time such as"),
        ("after=2026-01-01&before=2026-02-30", "before", "Write a time such as"),
        ("after=2020-01-01&before=2026-01-01", "before", "too long"),
        ("after=0001-01-01&before=0001-02-01", "after", "in the years"),
        ("after=2026-01-01", "before", "required"),
        ("after=2026-01-01&after=2026-01-02&before=2026-02-01", "after", "once"),
    ],
)
def test_a_bad_period_is_refused_by_name(auditor, given, field, words):
    for path in ("period/", "period.csv"):
        response = api_of(auditor).get(f"/api/v1/reports/{path}?{given}")
        assert response.status_code == 400
        assert f'"{field}"' in response.text and words in response.text
    page = browser_of(auditor).get(f"/reports/period/?{given}")
    assert page.status_code == 400 and words in page.text


def test_a_period_with_too_many_entries_is_refused(purge, auditor, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_ENTRIES", 3)

    for client, prefix in ((api_of(auditor), "/api/v1"), (browser_of(auditor), "")):
        response = client.get(f"{prefix}/reports/period/", query())
        assert response.status_code == 400 and "reads at most 3" in response.text


def test_a_list_that_the_page_cuts_short_says_so(purge, queue, operator, approver, auditor, monkeypatch):
    queue.add("dlq")
    finish(approved_purge(operator, approver))
    monkeypatch.setattr(views, "MOST_SHOWN", 1)

    assert "the first 1 of 2" in page_text(auditor)


def test_only_an_auditor_gets_one(operator):
    with pytest.raises(Forbidden):
        period_report(operator, usual_periods()[0][1])


def test_the_usual_periods_follow_the_viewers_calendar(time_machine):
    time_machine.move_to(datetime(2026, 12, 31, 23, 30, tzinfo=UTC))

    with timezone.override("Europe/Berlin"):
        found = {name: (p.after.isoformat(), p.before.isoformat()) for name, p in usual_periods()}

    assert found["Last quarter"] == ("2026-10-01T00:00:00+02:00", "2027-01-01T00:00:00+01:00")
    assert found["This month"] == ("2027-01-01T00:00:00+01:00", "2027-02-01T00:00:00+01:00")
