import pytest

from retention.audit import recording
from retention.audit.models import Entry
from retention.audit.provenance import Copy, provenance_of
from retention.core.actors import WORKER
from retention.restores.services import start_restore
from retention.runs.services import start_cleanup
from tests.support.people import person
from tests.support.work import approved_purge, clean, finish, one_slice, policy, set_safeguards


@pytest.fixture(params=["as written now", "as the first release wrote them"], autouse=True)
def release(request, monkeypatch):
    append = recording._append

    def as_before(**fields):
        if fields["action"] == "run.queue" and (after := fields.get("after")):
            if "policy" in after:
                del after["request"]
                after["export"] &= after["table"] != "dlq"
            elif "source" in after:
                del after["request"]
            else:
                del after["export"]
        (fields["details"] or {}).pop("exported", None)
        return append(**fields)

    if request.param != "as written now":
        monkeypatch.setattr(recording, "_append", as_before)


def told(action):
    entry = Entry.objects.filter(action=action).latest("id")
    found = provenance_of([entry])[entry.id]
    return found.requested_by, found.approved_by, found.copy


@pytest.mark.parametrize(("skip_export", "copy"), [(False, Copy.ALL), (True, Copy.NONE)])
def test_a_purge(queue, operator, approver, skip_export, copy):
    queue.add("dlq", 2)
    finish(approved_purge(operator, approver, skip_export=skip_export))
    assert told("request.open") == ("operator", (), None)
    for action in ("run.queue", "run.finish", "receipt.issue"):
        assert told(action) == ("operator", ("approver",), copy)


def test_a_dlq_cleanup_has_the_approval_and_the_safeguards_of_its_time(queue, operator, approver):
    queue.add("dlq", 2)
    rule = policy(operator, approver, table="dlq")
    assert told("policy.create") == ("operator", ("approver",), None)
    assert clean(WORKER, rule).deleted == 2
    set_safeguards(operator, approver, export_required=False)
    assert told("run.queue") == told("run.finish") == ("operator", ("approver",), Copy.ALL)
    queue.add("dlq")
    clean(WORKER, rule)
    assert told("run.queue") == told("run.finish") == ("operator", ("approver",), Copy.NONE)


def test_export_that_is_switched_on_midway_copies_a_part(queue, operator, approver, settings):
    settings.RETENTION_BATCH_SIZE = 2
    queue.add("dlq", 6)
    set_safeguards(operator, approver, export_required=False)
    run = approved_purge(operator, approver)
    while not run.deleted:
        run = one_slice(run, 0)
    set_safeguards(operator, export_required=True)
    finish(run)
    assert (told("run.queue")[2], told("run.finish")[2]) == (Copy.NONE, Copy.PART)


@pytest.mark.parametrize(("export", "copy"), [(True, Copy.ALL), (False, Copy.NONE)])
def test_an_archive_cleanup_is_its_starters_or_else_its_policys_authors(queue, operator, export, copy):
    queue.add("archive", 2)
    rule = policy(operator, export=export)
    clean(WORKER, rule)
    assert told("run.finish") == ("operator", (), copy)
    start_cleanup(person("colleague", "operator"), rule.pk)
    assert told("run.queue") == ("colleague", (), copy)


def test_a_restore_does_not_borrow_the_approval_of_its_purge(queue, operator, approver):
    queue.add("dlq", 2)
    purge = finish(approved_purge(operator, approver))
    finish(start_restore(person("colleague", "operator"), purge.pk, reason="Needed after all"))
    assert told("run.finish") == ("colleague", (), None)
    assert told("hold.place") == ("", (), None)
